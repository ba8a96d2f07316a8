package exposure

import (
	"fmt"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// ListenerAndClass names a Listener for the log.
func ListenerAndClass(l *v1alpha1.Listener) string {
	return fmt.Sprintf("Listener %q of class %q", l.Name, ClassName(l))
}
