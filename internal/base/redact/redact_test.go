package redact

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestASecretIsMaskedHoweverItIsQuoted(t *testing.T) {
	const secret = "hush \"a\"\n\t<hush>\\"
	var set Set
	set.Add(secret, "base64-me")
	inJSON, _ := json.Marshal(secret)
	spellings := []string{secret, fmt.Sprintf("%q", secret), string(inJSON), strings.Join(strings.Fields(secret), " "), "YmFzZTY0LW1l"}
	for _, text := range spellings {
		if got := set.Scrub(text); strings.Trim(got, `"`) != Mask {
			t.Errorf("%q comes out as %q", text, got)
		}
	}
}

func TestWhatIsMaskedByItsShape(t *testing.T) {
	for text, want := range map[string]string{
		"http://me:pw@host":                        "http://(redacted)@host",
		"http://me:p/w@host/a":                     "http://(redacted)@host/a",
		"https://host:5000/image@sha256:00":        "",
		"https://[2001:db8::1]/image@sha256:00":    "",
		"a token=b c":                              "a token=(redacted) c",
		"join abcdef.0123456789abcdef":             "join (redacted)",
		"key " + strings.Repeat("A", 43) + "= bad": "key (redacted) bad",
		"crt: LS0tLS1CRUdJTiBD":                    "crt: (redacted)",
		"/var/lib/" + strings.Repeat("folder/", 9): "",
	} {
		if got := Shapes(new(Set).Scrub(text)); got != want && (want != "" || got != text) {
			t.Errorf("%q comes out as %q", text, got)
		}
	}
}

func TestAMessageAboutAFileHasNoPieceOfItsSecrets(t *testing.T) {
	var set Set
	set.AddFrom("a.yaml", "https://Hush.example.com/with/it", "pw1", "x")
	for text, want := range map[string]string{
		"hush.example.com does not resolve.": "(redacted) does not resolve.",
		`there is no key "hush"`:             `there is no key "(redacted)"`,
		`it cannot be "x", or PW1`:           `it cannot be "(redacted)", or (redacted)`,
		"the flag pin=pw1 is in env.pw1":     "the flag pin=(redacted) is in env.(redacted)",
		"an example with x in it":            "an example with x in it",
	} {
		if got := set.ScrubAbout("a.yaml", text); got != want {
			t.Errorf("%q comes out as %q", text, got)
		}
		if got := set.ScrubAbout("b.yaml", text); got != text {
			t.Errorf("about another file, %q comes out as %q", text, got)
		}
	}
}
