package write

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file tells the API server's errors apart. It goes by their structure: the reason, and the type and field of each
// cause. It looks at the message only where two errors have the same structure. So if a webhook's denial happens to
// quote one of these messages, it is not mistaken for that error.

// IsRefusal reports whether an answer is a plain "no", from validation, a quota, a policy or a webhook.
func IsRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err)
}

// inEndingNamespace reports whether a write failed because its namespace is being deleted, which needs no remedy.
func inEndingNamespace(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// IsOtherUID reports whether a patch failed because the object's UID is not the one that the patch names.
func IsOtherUID(err error) bool {
	return len(fieldCauses(err, metav1.CauseTypeFieldValueInvalid, "metadata.uid")) > 0
}

// IsDuplicatePortName reports whether a write would have left two ports of a Service with one name.
func IsDuplicatePortName(err error) bool {
	return len(fieldCauses(err, metav1.CauseTypeFieldValueDuplicate, "spec.ports.name")) > 0
}

// isImmutableField reports whether a write tried to change a field of a Service that can be set only once. It checks
// the message, because a malformed value in the same field gives an error with the same structure.
func isImmutableField(err error) bool {
	causes := fieldCauses(err, metav1.CauseTypeFieldValueInvalid, "spec.loadBalancerClass", "spec.clusterIPs", "spec.ipFamilies")
	return slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return strings.HasSuffix(c.Message, "may not change once set") })
}

var (
	portAllocated  = regexp.MustCompile(`^Invalid value: (\d+): provided port is already allocated`)
	portOutOfRange = regexp.MustCompile(`^Invalid value: (\d+): provided port is not in the valid range`)
)

// TakenNodePort returns the node port that the API server refused because it is in use, or zero.
func TakenNodePort(err error) int32 { return refusedNodePort(err, portAllocated) }

// OutOfRangeNodePort returns the node port that the API server refused because it is outside its range, or zero.
func OutOfRangeNodePort(err error) int32 { return refusedNodePort(err, portOutOfRange) }

// refusedNodePort checks the message, because both refusals have the same structure.
func refusedNodePort(err error, message *regexp.Regexp) int32 {
	for _, cause := range fieldCauses(err, metav1.CauseTypeFieldValueInvalid, "spec.ports.nodePort") {
		if match := message.FindStringSubmatch(cause.Message); match != nil {
			port, _ := strconv.ParseUint(match[1], 10, 16) // The server has checked that it is a port number.
			return int32(port)
		}
	}
	return 0
}

// The next three errors have a reason but no structured cause, so their messages must be checked.

func isNodePortRangeFull(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "nodePort: range is full")
}

// IsOverQuota reports whether a ResourceQuota has refused a write.
func IsOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

func isUnfitForSCC(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "security context constraint")
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// fieldCauses returns the causes of err that have the type kind and concern one of fields. A field is written without
// list indexes: "spec.ports.name".
func fieldCauses(err error, kind metav1.CauseType, fields ...string) []metav1.StatusCause {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) || answer.Status().Details == nil {
		return nil
	}
	var causes []metav1.StatusCause
	for _, cause := range answer.Status().Details.Causes {
		if cause.Type == kind && slices.Contains(fields, listIndex.ReplaceAllString(cause.Field, "")) {
			causes = append(causes, cause)
		}
	}
	return causes
}
