package userdata

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// FingerprintVersion starts every fingerprint. Those of different versions say nothing about each other.
const FingerprintVersion = "v1"

// Fingerprint identifies what the config means: not its encoding, its formatting or its order, and
// not its join tokens, which a node that has joined does not need. It is a valid label value.
//
// It may be published. Guessing a weak password from it would take all the rest of the config,
// in which the discovery secret and the Talos CA are random and are not public.
func (c *Config) Fingerprint() string {
	var lines []string
	for _, difference := range machineconfig.Diff(&machineconfig.Config{}, c.config) {
		leaf := difference.New
		if IsJoinToken(leaf) {
			continue
		}
		line := fmt.Sprintf("%q %q", leaf.Document.ID.Kind, leaf.Document.ID.Name)
		for _, step := range leaf.Path {
			line += fmt.Sprintf(" %q%d", step.Key, step.Index)
		}
		lines = append(lines, fmt.Sprintf("%s=%q", line, leaf.Text()))
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return fmt.Sprintf("%s-%x", FingerprintVersion, sum[:16])
}

// IsJoinToken reports whether a value is one of the two tokens that fingerprints leave out.
func IsJoinToken(v machineconfig.Value) bool {
	setting := v.Setting()
	return setting == "cluster.token" || setting == "machine.token"
}

// Drifted reports whether two fingerprints are known to be of different configs. An absent
// one, or one of another version, is not drift.
func Drifted(was, is string) bool {
	return was != is && strings.HasPrefix(was, FingerprintVersion+"-") && strings.HasPrefix(is, FingerprintVersion+"-")
}
