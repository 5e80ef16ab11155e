package doctor

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/redact"
)

var (
	complaint = regexp.MustCompile(`(?i)\b[EF]\d{4} |\b(error|err|fatal|panic|failed|unable)\b`)
	// These lines fill the logs of every node that has not registered, whatever the cause.
	noise = regexp.MustCompile(`NodeApplyController|nodes? \\?"[^"]*" not found`)
)

// quote makes a node's text fit for a finding: on one line, without secrets, and short.
func (e *exam) quote(text string) string {
	const most = 300
	// A log may hold a token that no config has.
	text = redact.Shapes(e.Secrets.Scrub(text))
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		// An error's cause is at its end.
		return string(runes[:most/3]) + " ... " + string(runes[len(runes)-2*most/3:])
	}
	return string(runes)
}

// lastLine returns the newest line that matches and is no noise, or "".
func lastLine(lines []string, pattern *regexp.Regexp) string {
	for _, line := range slices.Backward(lines) {
		if pattern.MatchString(line) && !noise.MatchString(line) {
			return line
		}
	}
	return ""
}

// logged returns a log line as one more line of a message.
func (e *exam) logged(line string) string {
	if line == "" {
		return ""
	}
	// The kubelet and etcd log in JSON, of which a person needs two fields.
	var entry struct{ Msg, Err, Error string }
	if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg != "" {
		line = strings.TrimSuffix(entry.Msg+": "+cmp.Or(entry.Err, entry.Error), ": ")
	}
	return "\nLog: " + e.quote(line)
}
