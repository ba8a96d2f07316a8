package volumefiles

import (
	"crypto/rand"
	"errors"
	"os"
)

const (
	namespaceFile = "..namespace"
	maxNamespace  = 63
)

// NoteNamespace stores the namespace of the volume's pod in dir, because kubelet's own records lack it. A pod that changes
// the note can spoil only its own files.
func NoteNamespace(dir, namespace string) error {
	if Namespace(dir) == namespace {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	aside := ourPrefix + rand.Text()
	if err := create(root, aside, []byte(namespace)); err != nil {
		return errors.Join(err, unlessGone(root.Remove(aside)))
	}
	return replace(root, aside, namespaceFile)
}

// Namespace returns what NoteNamespace has stored in dir, or "" if there is no note.
func Namespace(dir string) string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	namespace, _ := read(root, namespaceFile, maxNamespace)
	return string(namespace)
}
