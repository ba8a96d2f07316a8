package volumecontent

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestWithoutLost(t *testing.T) {
	before := []string{"10.0.0.1:80", "[2001:db8::1]:80", "db.example.com:80", "stays:80"}
	members := []v1alpha1.GroupMember{{IngressAddress: v1alpha1.IngressAddress{Address: "stays", Ports: map[string]int32{"http": 80}}}}
	for text, want := range map[string]string{
		"db://user:1234@10.0.0.1:80,stays:80,[2001:db8::1]:80/?a=b": "db://user:1234@stays:80/?a=b",
		"a = db.example.com:80\nb = stays:80,db.example.com:80\n":   "a = \nb = stays:80\n",
		"110.0.0.1:80,10.0.0.1:8080, my.db.example.com:80":          "110.0.0.1:80,10.0.0.1:8080, my.db.example.com:80",
	} {
		assert.Equal(t, want, WithoutLost(text, before, members))
	}
}
