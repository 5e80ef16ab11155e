package machineconfig

import (
	"regexp"
	"slices"

	"github.com/talward/talward/internal/base/redact"
)

var (
	assigned = regexp.MustCompile(`([\w.-]+) ?= ?["']?([^\s"',&?]+)`)
	// A switch, a duration, a path or a variable is no secret, whatever its name says.
	harmless = regexp.MustCompile(`^((?i:true|false|yes|no|on|off|enabled|disabled)|\d?|(\d+[hms])+|` +
		`(/[a-z0-9._-]+)+/?|\$[{(].*|\$[A-Z_]+|\{\{.*)$`)
)

// IsCredential reports whether a text under some keys is secret by its name, or has a credential
// inside. Unlike what is masked in output, that is neither a certificate nor every file's contents.
func IsCredential(text string, keys ...string) bool {
	if harmless.MatchString(text) {
		return false
	}
	if len(keys) == 0 || slices.Contains([]string{"crt", "cert"}, keys[len(keys)-1]) {
		keys = []string{""}
	}
	return isSecretText(text, keys) || new(redact.Set).Holds(text) ||
		slices.ContainsFunc(assigned.FindAllStringSubmatch(text, -1), func(pair []string) bool { return IsCredential(pair[2], pair[1]) })
}
