package exposure

import (
	"fmt"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// IsNew reports whether a Listener has never had a status of ours.
func IsNew(l *v1alpha1.Listener) bool { return len(l.Status.Conditions) == 0 }

// ListenerAndClass names a Listener for the log.
func ListenerAndClass(l *v1alpha1.Listener) string {
	return fmt.Sprintf("Listener %q of class %q", l.Name, ClassName(l))
}
