package redact

import "regexp"

var (
	token = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b|(?i:bearer) \S+`)
	// A bundle's other values are 32 bytes or a PEM block, in base64.
	key = regexp.MustCompile(`[\w+/-]{43}=|LS0tLS1[\w+/=]*|-----BEGIN (?s:.*)`)
)

// Shapes masks what looks like one of a cluster's keys or tokens, for text that may
// hold one that is not known.
func Shapes(text string) string {
	return key.ReplaceAllString(token.ReplaceAllString(text, Mask), Mask)
}
