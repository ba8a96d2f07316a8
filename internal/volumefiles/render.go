// Package volumefiles turns what a PodListeners says about a volume into files, and swaps them into the volume all at
// once. Each complete set of files is a generation, and has a directory of its own:
//
//	..data -> ..gen-<random>      the one link that changes
//	..gen-<random>/               a complete set of files
//	addresses -> ..data/addresses
//	default-address -> ..data/default-address -> addresses/<first address>
//	listener.env -> ..data/listener.env, and so on
//	run                           the launcher, which is the same for all generations
//	tls/                          a tmpfs with the key and the certificate, if the volume has those
//	..namespace                   the pod's namespace, for a plugin that has restarted
//
// The pod can write to its volume and we are root, so every access goes through os.Root, and nothing found
// there is trusted.
package volumefiles

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/listener-csi/listener-csi/internal/configfile"
	"github.com/listener-csi/listener-csi/internal/volumecontent"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Content is what a PodListeners says about one volume.
type Content struct {
	Entry  *v1alpha1.PodListener // nil if the volume only reads a group
	Extras v1alpha1.VolumeExtras
	// Credentials is nil if the volume has no certificate.
	Credentials *Credentials
}

// tree is the content of one generation.
type tree struct {
	files       map[string][]byte
	defaultLink string // empty if the pod has no address of its own
	// topLinks are the names at the root of the volume, in the order in which Write replaces them. In a volume that
	// Stackable's plugin wrote, default-address points into addresses, so it must be replaced before addresses is.
	topLinks []string
	// inMemory holds the files of the tmpfs, and is nil if the volume has none.
	inMemory map[string][]byte
}

// document is listener.json.
type document struct {
	*ownDocument

	Group   string            `json:"group,omitempty"`
	Members []memberDocument  `json:"members,omitempty"`
	Lists   map[string]string `json:"lists,omitempty"`
}

type ownDocument struct {
	Listener  string            `json:"listener"`
	Scope     v1alpha1.Scope    `json:"scope"`
	Address   string            `json:"address"`
	Addresses []addressDocument `json:"addresses"`
	BindPorts map[string]int32  `json:"bindPorts"`
	SANs      []string          `json:"sans"`
}

type addressDocument struct {
	v1alpha1.IngressAddress

	Endpoints map[string]string `json:"endpoints"`
}

type memberDocument struct {
	Name string `json:"name"`
	addressDocument
}

// plainName matches every address, port name and member's name that the controller writes. It allows no character that
// has a special meaning in a path or a shell.
var plainName = regexp.MustCompile(`^[\w:][\w:.-]{0,252}$`)

func render(c Content) (tree, error) {
	if c.Entry == nil && c.Extras.GroupName == "" || c.Entry != nil && len(c.Entry.IngressAddresses) == 0 {
		return tree{}, errors.New("the entry has no address")
	}
	t := &tree{files: map[string][]byte{volumecontent.BootFile: nil}}
	doc := document{Group: c.Extras.GroupName, Lists: volumecontent.Texts(c.Extras.Lists, c.Extras.Members)}
	var errs [7]error
	doc.ownDocument, errs[0] = t.addOwnAddresses(c.Entry)
	doc.Members, errs[1] = t.addMembers(c.Extras.Members)
	errs[2] = t.addUsersFiles(c.Extras.Files)
	errs[3] = t.addTLS(c)
	if c.Extras.Signal != "" {
		t.files[volumecontent.SignalFile] = []byte(c.Extras.Signal)
	}

	settings := volumecontent.Settings(c.Entry, c.Extras.Members, c.Extras.Lists)
	t.files[volumecontent.PropertiesFile] = configfile.Properties(settings)
	t.files[volumecontent.EnvFile], errs[4] = configfile.Env(settings)
	t.files[volumecontent.XMLFile], errs[5] = configfile.HadoopXML(settings)
	t.files[volumecontent.JSONFile], errs[6] = json.MarshalIndent(doc, "", "  ")
	t.files[volumecontent.JSONFile] = append(t.files[volumecontent.JSONFile], '\n')
	t.topLinks = append(t.topLinks, volumecontent.PropertiesFile, volumecontent.EnvFile, volumecontent.XMLFile, volumecontent.JSONFile)
	return *t, errors.Join(errs[:]...)
}

func (t *tree) addOwnAddresses(entry *v1alpha1.PodListener) (*ownDocument, error) {
	if entry == nil {
		return nil, nil
	}
	doc := &ownDocument{
		Listener: entry.ListenerName, Scope: entry.Scope, Address: entry.IngressAddresses[0].Address,
		BindPorts: entry.BindPorts, SANs: volumecontent.SANs(entry.IngressAddresses),
	}
	for _, a := range entry.IngressAddresses {
		described, err := t.addAddress(volumecontent.AddressesDir, a.Address, a)
		if err != nil {
			return nil, err
		}
		doc.Addresses = append(doc.Addresses, described)
	}
	t.files[volumecontent.BootFile] = []byte(entry.BootID)
	t.defaultLink = path.Join(volumecontent.AddressesDir, doc.Address)
	t.topLinks = append(t.topLinks, volumecontent.DefaultAddress, volumecontent.AddressesDir)
	return doc, nil
}

func (t *tree) addMembers(members []v1alpha1.GroupMember) ([]memberDocument, error) {
	var docs []memberDocument
	for _, member := range members {
		described, err := t.addAddress(volumecontent.MembersDir, member.Name, member.IngressAddress)
		if err != nil {
			return nil, err
		}
		docs = append(docs, memberDocument{member.Name, described})
	}
	if len(members) > 0 {
		t.topLinks = append(t.topLinks, volumecontent.MembersDir)
	}
	return docs, nil
}

// addAddress adds the directory parent/name, which holds an address and its ports.
func (t *tree) addAddress(parent, name string, a v1alpha1.IngressAddress) (addressDocument, error) {
	for _, word := range append(slices.Collect(maps.Keys(a.Ports)), a.Address, name) {
		if !plainName.MatchString(word) {
			return addressDocument{}, fmt.Errorf("%.80q is not a valid address or port name", word)
		}
	}
	t.files[path.Join(parent, name, "address")] = []byte(a.Address)
	doc := addressDocument{a, map[string]string{}}
	for port, number := range a.Ports {
		t.files[path.Join(parent, name, "ports", port)] = []byte(volumecontent.Number(number))
		doc.Endpoints[port] = volumecontent.Endpoint(a, port)
	}
	return doc, nil
}

func (t *tree) addUsersFiles(files map[string]string) error {
	for name, text := range files {
		if err := volumecontent.CheckFileName(name); err != nil {
			return fmt.Errorf("file %.80q: %w", name, err)
		}
		t.files[name] = []byte(text)
		t.topLinks = append(t.topLinks, name)
	}
	return nil
}
