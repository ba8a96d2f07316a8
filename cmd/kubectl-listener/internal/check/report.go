package check

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
)

// checkReport is what `check` prints.
type checkReport struct {
	Passed  bool      `json:"passed"`
	Results []*result `json:"results"`
}

// result is the outcome of checking one part of the installation, or one class, Listener or pod.
type result struct {
	Kind      string          `json:"kind"`
	Namespace string          `json:"namespace,omitempty"` // of a Listener or pod
	Name      string          `json:"name,omitempty"`
	State     diagnosis.State `json:"state"`
	Reason    string          `json:"reason,omitempty"` // unless it is OK
	Message   string          `json:"message"`
	Fix       string          `json:"fix,omitempty"`
	Version   string          `json:"version,omitempty"` // of a part
	Address   string          `json:"address,omitempty"` // host:port, as the pod of a class has read it
}

// These states are only for results. A result may also be OK, Warning or Unknown.
const (
	stateFailed  diagnosis.State = "Failed"
	stateSkipped diagnosis.State = "Skipped"
)

// These kinds of result, with those of the controller, the driver, a class, a Listener and a pod, are all that there are.
const (
	kindKubernetes   = "Kubernetes"
	kindAPI          = "API"
	kindPlugin       = "Plugin"
	kindImage        = "Image"
	kindCertificates = "Certificates"
	kindInjection    = "Injection"
	kindCleanup      = "Cleanup"
	kindWorkloads    = "Workloads"
)

// Reasons that only `check` gives. It also gives those of `why`.
const (
	reasonKubernetesTooOld = "KubernetesTooOld"
	reasonNotInstalled     = "NotInstalled"
	reasonVersionsDiffer   = "VersionsDiffer"
	reasonRollingOut       = "RollingOut"
	reasonPodRefused       = "PodRefused"
	reasonInUse            = "InUse"
	reasonPodNotRunning    = "PodNotRunning"
	reasonUnreachable      = "Unreachable"
	reasonNotTried         = "NotTried"
	reasonLeftBehind       = "LeftBehind"
)

func passed(kind, name, format string, args ...any) *result {
	return &result{Kind: kind, Name: name, State: diagnosis.StateOK, Message: fmt.Sprintf(format, args...)}
}

func failed(kind, name, reason, cause, fix string) *result {
	return &result{Kind: kind, Name: name, State: stateFailed, Reason: reason, Message: cause, Fix: fix}
}

// resultOf takes the judgement of a link for a result.
func resultOf(kind, name string, l *diagnosis.Link) *result {
	r := &result{Kind: kind, Name: name, State: l.State, Reason: l.Reason, Message: l.Message, Fix: l.Fix}
	if l.State == diagnosis.StateBroken || l.State == diagnosis.StateWaiting {
		r.State = stateFailed
	}
	return r
}

func unreadable(kind string, err error) *result { return resultOf(kind, "", diagnosis.Unreadable(err)) }

// affected warns of what this version does to a Listener or pod.
func affected(kind string, object metav1.Object, reason, cause, fix string) *result {
	r := failed(kind, object.GetName(), reason, cause, fix).as(diagnosis.StateWarning)
	r.Namespace = object.GetNamespace()
	return r
}

func (r *result) as(s diagnosis.State) *result {
	r.State = s
	return r
}

func (r *result) withVersion(version string) *result {
	r.Version = version
	return r
}

func hasFailed(r *result) bool { return r.State == stateFailed }

// printer prints each result as it comes. Only for JSON and YAML, it waits for the last.
type printer struct {
	out    io.Writer
	format string

	mutex   sync.Mutex
	results []*result
}

func (p *printer) add(results ...*result) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.results = append(p.results, results...)
	if p.format == output.FormatTable {
		for _, r := range results {
			fmt.Fprint(p.out, r.lines())
		}
	}
}

func (p *printer) passed() bool { return !slices.ContainsFunc(p.results, hasFailed) }

// finish prints the verdict, and returns output.ErrFinding if something has failed.
func (p *printer) finish() (err error) {
	if p.format == output.FormatTable {
		_, err = fmt.Fprintf(p.out, "\n%s\n", p.verdict())
	} else {
		err = output.Encode(p.out, checkReport{Passed: p.passed(), Results: p.results}, p.format)
	}
	if err == nil && !p.passed() {
		return output.ErrFinding
	}
	return err
}

func (p *printer) verdict() string {
	switch {
	case !p.passed() && !slices.ContainsFunc(p.results, func(r *result) bool { return r.Kind == explain.KindClass }):
		return "The installation has failed the check, so no class was tried."
	case !p.passed():
		return "The check has failed."
	case slices.ContainsFunc(p.results, func(r *result) bool { return r.State != diagnosis.StateOK }):
		return "Nothing has failed, but see the lines that are not OK."
	}
	return "listener-csi works on this cluster."
}

func (r *result) lines() string {
	const row = "%-8s %-28s %s\n"
	if r.Fix == "" {
		return fmt.Sprintf(row, r.State, r.label(), output.OneLine(r.Message))
	}
	return fmt.Sprintf(row+"%9sCause: %s\n%9sFix:   %s\n", r.State, r.label(), r.Reason, "", output.OneLine(r.Message), "", output.OneLine(r.Fix))
}

func (r *result) label() string {
	labels := map[string]string{
		diagnosis.KindController: "controller", diagnosis.KindDriver: "node plugin", kindPlugin: "kubectl listener", kindImage: "image",
		kindCleanup: "cleanup of", explain.KindClass: "class", kindWorkloads: "Listeners and pods", kindCertificates: "certificates", kindInjection: "injection",
	}
	if r.Namespace != "" {
		return fmt.Sprintf("%s %s/%s", strings.ToLower(r.Kind), r.Namespace, r.Name)
	}
	if label, ok := labels[r.Kind]; ok {
		return strings.TrimSpace(label + " " + r.Name)
	}
	return r.Kind
}
