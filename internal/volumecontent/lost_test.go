package volumecontent

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithoutLost(t *testing.T) {
	before := map[string]string{"LISTENER_ENDPOINTS_HTTP": "10.0.0.1:80,[2001:db8::1]:80,db.example.com:80,stays:80"}
	for text, want := range map[string]string{
		"db://user:1234@10.0.0.1:80,stays:80,[2001:db8::1]:80/?a=b": "db://user:1234@stays:80/?a=b",
		"a = db.example.com:80\nb = stays:80,db.example.com:80\n":   "a = \nb = stays:80\n",
		"110.0.0.1:80,10.0.0.1:8080, my.db.example.com:80":          "110.0.0.1:80,10.0.0.1:8080, my.db.example.com:80",
	} {
		assert.Equal(t, want, WithoutLost(text, before, map[string]string{"LISTENER_ENDPOINTS_HTTP": "stays:80"}))
	}
}

func TestShapedListInAKeptTextFollows(t *testing.T) {
	before := map[string]string{
		"LISTENER_ENDPOINTS_HTTP": "10.0.0.1:80", "LISTENER_LIST_HOSTS": "10.0.0.1", "LISTENER_LIST_LONG": "a 10.0.0.1 80",
		"LISTENER_LIST_PORTS": "lb/80", "LISTENER_LIST_IDS": "0",
	}
	now := map[string]string{"LISTENER_ENDPOINTS_HTTP": "10.0.0.2:81", "LISTENER_LIST_HOSTS": "10.0.0.2", "LISTENER_LIST_LONG": "b 10.0.0.2 81", "LISTENER_LIST_IDS": "1"}
	for text, want := range map[string]string{
		"[10.0.0.1] [a 10.0.0.1 80] [10.0.0.1]": "[10.0.0.2] [b 10.0.0.2 81] [10.0.0.2]",
		"gone=lb/80":                            "gone=",
		"10.0.0.15 110.0.0.1 retries=0":         "10.0.0.15 110.0.0.1 retries=0",
		"plain=10.0.0.1:80":                     "plain=",
	} {
		assert.Equal(t, want, WithoutLost(text, before, now))
	}
}

func TestListsIn(t *testing.T) {
	assert.Equal(t, []string{"a-b", "c"}, ListsIn("${listener.list.a-b}${ Listener.List.C } $${listener.list.escaped} listener.list.text"))
}

// Whatever stands around a list, and however it is shaped, a member that is gone is taken out of it.
func FuzzWithoutLost(f *testing.F) {
	f.Add("peers = ", "a=https://", "\n")
	f.Add("10.0.0.1", "", "80,")
	f.Fuzz(func(t *testing.T, before, shape, after string) {
		const lost, stays = "192.0.2.77:8077", "192.0.2.1:80"
		if strings.Contains(before+shape+after, "77") {
			return // The user has written a part of the endpoint, which is theirs to keep.
		}
		lists := map[string]string{"LISTENER_ENDPOINTS_HTTP": lost + "," + stays, "LISTENER_LIST_A": shape + lost + ";" + shape + stays}
		now := map[string]string{"LISTENER_ENDPOINTS_HTTP": stays, "LISTENER_LIST_A": shape + stays}
		for _, list := range lists {
			kept := WithoutLost(before+" "+list+" "+after, lists, now)
			assert.NotContains(t, kept, lost)
			assert.Contains(t, kept, stays)
		}
	})
}
