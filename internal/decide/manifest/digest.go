package manifest

import (
	"crypto/sha256"
	"encoding/json"
)

// Digest stands for some content, so that it can be recognised without being kept.
type Digest [sha256.Size]byte

// DigestOf returns the digest of an API object, or of a part of one.
func DigestOf[T any](content T) Digest {
	body, _ := json.Marshal(content) // API types and strings always encode.
	return sha256.Sum256(body)
}
