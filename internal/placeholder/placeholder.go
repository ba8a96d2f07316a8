// Package placeholder fills the settings of a listener volume into a user's text. A placeholder is the key of a setting
// in braces, such as ${listener.endpoint.client}.
//
// The launcher is copied into each volume that asks for it, and it imports this package. To keep it small, this package
// imports neither fmt nor regexp.
package placeholder

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// keyPrefix starts the key of every setting. Braces around anything else are the user's own text.
const keyPrefix = "listener."

// ErrTooLong is the error of Fill if the result is past its limit.
var ErrTooLong = errors.New("the text is too long once its placeholders are filled")

// UnknownError is the error of Fill for a placeholder that is not closed, or that names no setting.
type UnknownError struct {
	// Key is the key that was asked for, in lower case, if its placeholder is closed.
	Key   string
	cause string
	known []string
}

// Cause says what is wrong.
func (e *UnknownError) Cause() string { return e.cause }

// Fix says what would mend it.
func (e *UnknownError) Fix() string {
	const most = 30
	known := strings.Join(e.known[:min(len(e.known), most)], ", ")
	if len(e.known) > most {
		known += " and others"
	}
	return "use one of " + known + ", or write $${ for a literal ${"
}

func (e *UnknownError) Error() string { return e.Cause() + "; " + e.Fix() }

// Fill replaces each placeholder in text with its value, and "$${" with "${". All other text stays as it is, and so do
// the values. Capitals and spaces inside a placeholder's braces do no harm. The result has at most limit bytes.
func Fill(text string, values map[string]string, limit int) (string, error) {
	return fill(text, values, limit, next)
}

// FillAll is Fill for a text in which every "${" starts a placeholder, whatever its key.
func FillAll(text string, values map[string]string, limit int) (string, error) {
	return fill(text, values, limit, nextOfAll)
}

// FillAmongSecrets is Fill for a text that may hold a password, whose author has never heard of placeholders. It changes
// only whole placeholders and their escaped forms, so "x$${y" and "x${listener." stay. Its errors quote nothing.
func FillAmongSecrets(text string, values map[string]string, limit int) (string, error) {
	return fill(text, values, limit, nextAmongSecrets)
}

func fill(text string, values map[string]string, limit int, next func(string, map[string]string) (string, string, error)) (string, error) {
	var out strings.Builder
	for text != "" {
		piece, rest, err := next(text, values)
		if err != nil {
			return "", err
		}
		if out.Len()+len(piece) > limit {
			return "", ErrTooLong
		}
		out.WriteString(piece)
		text = rest
	}
	return out.String(), nil
}

// next returns what the start of text stands for, and the text that follows it.
func next(text string, values map[string]string) (piece, rest string, err error) {
	if before, after, found := strings.Cut(text, "${"); found && !strings.HasSuffix(before, "$") && !startsWithKey(after) {
		return before + "${", after, nil
	}
	return nextOfAll(text, values)
}

func nextOfAll(text string, values map[string]string) (piece, rest string, err error) {
	before, after, found := strings.Cut(text, "${")
	switch {
	case !found:
		return text, "", nil
	case strings.HasSuffix(before, "$"):
		return before + "{", after, nil
	}
	typed, rest, closed := strings.Cut(after, "}")
	key := strings.ToLower(strings.TrimSpace(typed))
	value, known := values[key]
	switch {
	case !closed:
		return "", "", unknown("", quote(after)+" has no closing brace", values)
	case !known:
		return "", "", unknown(key, quote(after)+" is not a known placeholder", values)
	}
	return before + value, rest, nil
}

func nextAmongSecrets(text string, values map[string]string) (piece, rest string, err error) {
	before, after, found := strings.Cut(text, "${")
	key, _, closed := cutKey(after)
	_, known := values[strings.ToLower(key)] // With a key that exists, a missing brace is a typo and no coincidence.
	if found && !known && (!closed || !startsWithKey(key)) {
		return before + "${", after, nil
	}
	if piece, rest, err = next(text, values); err != nil {
		return "", "", unknown("", "a placeholder is not known, or has no closing brace", values)
	}
	return piece, rest, nil
}

// cutKey returns the word with which text starts, the text that follows it, and whether that starts with a closing brace.
func cutKey(text string) (key, rest string, closed bool) {
	text = strings.TrimLeft(text, " \t")
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")
	return text[:len(text)-len(rest)], rest, strings.HasPrefix(strings.TrimSpace(rest), "}")
}

func startsWithKey(text string) bool {
	text = strings.TrimLeft(text, " \t")
	return len(text) >= len(keyPrefix) && strings.EqualFold(text[:len(keyPrefix)], keyPrefix)
}

func unknown(key, cause string, values map[string]string) error {
	return &UnknownError{Key: key, cause: cause, known: slices.Sorted(maps.Keys(values))}
}

// quote quotes the placeholder that goes on with text after its "${". It stops at the end of the key, because a password
// may follow where a brace is missing.
func quote(text string) string {
	const most = 80
	key, rest, closed := cutKey(text)
	key = key[:min(len(key), most)]
	if closed {
		key += "}"
	} else if rest != "" {
		key += "..."
	}
	return strconv.Quote("${" + key)
}

// Variable returns the environment variable that stands for a key: "listener.port.ui-http" gives LISTENER_PORT_UI_HTTP.
func Variable(key string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(key))
}
