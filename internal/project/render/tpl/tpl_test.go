package tpl

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/talward/talward/internal/base/yamlfile"
)

type testScope struct {
	Node struct{ Name string }
	Data map[string]any
}

func (s *testScope) Password() any { return s.Data["pw"] }
func (s *testScope) Rack() any     { return s.Data["rack"] }

func newTestScope() *Scope {
	scope := &testScope{Node: struct{ Name string }{"w1"}, Data: map[string]any{
		"pw": "hush:Me/now", "pin": 4711, "rack": "r7", "json": `{"hushKey": ["hush"]}`,
		"site":  map[string]any{"region": "eu", "token": "hush-token"},
		"users": []any{map[string]any{"name": "ann", "key": "hush-ann"}},
	}}
	return NewScope(scope, func(text string) bool { return strings.Contains(text, "hush") || text == "4711" })
}

func execute(ctx context.Context, scope *Scope, source string) (*Output, error) {
	parsed, err := Parse([]byte(source))
	if err != nil {
		return nil, err
	}
	return parsed.Run(ctx, scope)
}

// tied returns the keys and values of a template's output that have to do with a secret.
func tied(t *testing.T, scope *Scope, source string) string {
	t.Helper()
	output, err := execute(t.Context(), scope, source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	documents, err := yamlfile.Parse("", output.Text)
	if err != nil {
		t.Fatalf("%s: %v", output.Text, err)
	}
	var values []string
	for node := range output.Ties(documents) {
		values = append(values, node.Value)
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}

func TestWhatIsMadeFromASecretIsKnown(t *testing.T) {
	for expression, want := range map[string]string{
		`{{ .Data.pw | upper }}`:                                                        "HUSH:ME/NOW",
		`{{ .Data.pw | urlquery | quote }}`:                                             "hush%3AMe%2Fnow",
		`"x-{{ printf "a:%s" .Data.pw | b64enc }}-y"`:                                   "x-YTpodXNoOk1lL25vdw==-y",
		`{{ trunc 2 .Data.pw }}`:                                                        "hu",
		`{{ add1 .Data.pin }}`:                                                          "4712",
		`{{ index .Data.pw 0 }}`:                                                        "104",
		`{{ len .Data.pw }}`:                                                            "11",
		`{{ (splitn ":" 2 .Data.pw)._1 }}`:                                              "Me/now",
		`{{ range splitList "" .Data.pw | reverse }}{{ . }}{{ end }}`:                   "won/eM:hsuh",
		`{{ $a := "" }}{{ range 2 }}{{ $a }}{{ $a = $.Data.pw }}{{ end }}`:              "hush:Me/now",
		`{{ with .Data.site }}{{ .token | title }}{{ end }}`:                            "Hush-Token",
		`{{ define "f" }}{{ upper . }}{{ end }}{{ template "f" .Data.pw }}`:             "HUSH:ME/NOW",
		`{{ $d := dict }}{{ $e := $d }}{{ $_ := set $d "k" .Data.pw }}{{ upper $e.k }}`: "HUSH:ME/NOW",
		`{{ $_ := merge .Data.site (dict "k" .Data.pw) }}{{ upper .Data.site.k }}`:      "HUSH:ME/NOW",
		`{{ index .Data (print "p" "w") | upper }}`:                                     "HUSH:ME/NOW",
		`{{ dig "site" "token" "" .Data | upper }}`:                                     "HUSH-TOKEN",
		`{{ .Password | upper }}`:                                                       "HUSH:ME/NOW",
		`{{ if eq .Data.pin 4711 }}right{{ else }}wrong{{ end }}`:                       "right",
		`{{ .Data.json | fromJson | toYaml | upper | nindent 2 }}`:                      "HUSH HUSHKEY",
		`{{ toYaml .Data.site | nindent 2 }}`:                                           "hush-token",
		`{{ toJson .Data.users }}`:                                                      "hush-ann",
		"|\n  one\n  {{ sha1sum .Data.pw | trunc 0 }}{{ .Data.pin }}\n  two":            "one\n4711\ntwo\n",
		`{é: "é\r", ü: [a, {{ upper .Data.pw | quote }}, b]}`:                           "HUSH:ME/NOW",
		"[\"a{{ \"\\r\\u2028\" }} b\", {{ .Data.pin }}]":                                "4711",
		`{{ .Data.rack }}-{{ .Node.Name }}`:                                             "",
		"plain\n# {{ .Data.pw }}":                                                       "",
		`"plain" # was {{ .Data.pw }}`:                                                  "",
		"|\n  # {{ .Data.pin }}":                                                        "# 4711\n",
		`"a #{{ .Data.pin }}"`:                                                          "a #4711",
		"&a # note\n  {{ .Data.pin }}":                                                  "4711",
		`{{ $d := merge (dict) .Data.site }}{{ upper .Data.rack }}`:                     "",
		`{{ $d := merge (deepCopy .Data.site) .Data }}{{ upper .Data.rack }}`:           "",
		`{{ $d := merge dict .Data.site }}{{ upper $d.token }}`:                         "HUSH-TOKEN",
		`{{ $_ := merge ($d := dict) .Data.site }}{{ upper $d.token }}`:                 "HUSH-TOKEN",
		`{{ $p := dict "a" (dict "b" 1) }}{{ $_ := merge (dict) $p (dict "a" .Data.site) }}{{ upper $p.a.token }}`: "HUSH-TOKEN",
		`{{ .Rack | upper }}`:                                                                  "",
		`{{ index .Data "site" "region" | upper }}`:                                            "",
		`{{ $s := .Data.site | default dict }}{{ upper $s.region }}`:                           "",
		`{{ range .Data.users }}{{ upper .name }}{{ end }}`:                                    "",
		`{{ range $k, $v := .Data.site }}{{ upper $k }}{{ end }}`:                              "",
		`{{ if hasKey .Data "pw" }}{{ keys .Data.site | join "-" }}{{ end }}`:                  "",
		"{{ if .Data.pw }}\n  on: {{ .Node.Name }}{{ end }}":                                   "",
		`{{ with $v := .Data.pw }}{{ end }}{{ with $v := .Data.rack }}{{ upper $v }}{{ end }}`: "",
	} {
		source := "before: {{ .Node.Name }}-a\nkey: " + expression + "\nafter: {{ .Node.Name }}-b\n"
		if got := tied(t, newTestScope(), source); got != want {
			t.Errorf("%s ties %q to a secret, not %q", expression, got, want)
		}
	}
}

func TestASecretIsFollowedIntoTheNextTemplate(t *testing.T) {
	scope := newTestScope()
	tied(t, scope, `{{ $_ := set .Data "rack" (upper .Data.pw) }}`)
	if got := tied(t, scope, "a: {{ .Data.rack }}\nb: {{ .Node.Name | upper }}\n"); got != "HUSH:ME/NOW" {
		t.Errorf("%q is tied to a secret", got)
	}
}

func TestAnErrorQuotesNoSecret(t *testing.T) {
	for source, want := range map[string]string{
		`{{ fail (upper .Data.pw) }}`:                 "error calling fail: (redacted)",
		`{{ range upper .Data.pw }}{{ end }}`:         "(redacted)",
		`{{ mustToDate "2006" (upper .Data.pw) }}`:    "(redacted)",
		"{{ mustRegexMatch\n(cat .Data.pw `(`) `` }}": "(redacted)",
		`{{ required "set it" (trunc 0 .Data.pw) }}`:  "set it",
		`{{ cat .Data.pw .Data.nope }}`:               `no entry for key "nope"`,
		`{{ fail (cat "no rack for" .Node.Name) }}`:   "no rack for w1",
	} {
		_, err := execute(t.Context(), newTestScope(), source)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ToLower(err.Error()), "hush") {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestARunawayIsRefused(t *testing.T) {
	const long = `(repeat 1000000 "x")`
	for source, want := range map[string]string{
		`{{ range 100000000000 }}{{ end }}`:                                                "steps",
		`{{ range 9999 }}{{ range 9999 }}{{ continue }}{{ end }}{{ end }}`:                 "steps",
		`{{ define "f" }}{{ template "f" }}{{ end }}{{ template "f" }}`:                    "nested",
		strings.Repeat("{{ range 1 }}", 1001) + strings.Repeat("{{ end }}", 1001):          "nested",
		strings.Repeat("{{ if 1 }}", maxActions):                                           "actions",
		`{{ range 99 }}{{ ` + long + ` }}{{ end }}`:                                        "output",
		`{{ repeat 10000000000 "x" }}`:                                                     "MiB",
		`{{ nindent 10000000000 "x" }}`:                                                    "MiB",
		`{{ replace "" ` + long + ` ` + long + ` }}`:                                       "MiB",
		`{{ wrapWith 1 ` + long + ` ` + long + ` }}`:                                       "MiB",
		`{{ join ` + long + ` (until 99999) }}`:                                            "MiB",
		`{{ mustRegexReplaceAll "" (repeat 99999 "x") ` + long + ` }}`:                     "MiB",
		`{{ regexMatch "x{1000}y" ` + long + ` }}`:                                         "steps",
		`{{ printf "%999999d" (until 99999) }}`:                                            "MiB",
		`{{ printf (repeat 99999 "%[1]s") ` + long + ` }}`:                                 "MiB",
		`{{ printf "%*d" 999999 (until 99999) }}`:                                          "MiB",
		`{{ until 10000000000 }}`:                                                          "items",
		`{{ seq -10000000000 }}`:                                                           "items",
		`{{ untilStep 0 9223372036854775807 9223372036854775806 }}`:                        "items",
		`{{ splitList "" ` + long + ` }}`:                                                  "items",
		`{{ uniq (until 99999) }}`:                                                         "steps",
		`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`:                     "MiB",
		`{{ $s := "\\" }}{{ range 99 }}{{ $s = js $s }}{{ end }}`:                          "MiB",
		`{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}`:                 "items",
		`{{ $l := list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}`:                     "items",
		`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`:                                "contains itself",
		`{{ $d := dict }}{{ $_ := merge $d (dict "d" $d) }}`:                               "contains itself",
		`{{ $d := dict }}{{ range 9999 }}{{ $_ := set $d (print .) ` + long + ` }}{{end}}`: "steps",
		`{{ range 999 }}{{ derivePassword 1 "x" "" "" "" }}{{ end }}`:                      "steps",
	} {
		_, err := execute(t.Context(), newTestScope(), "\n"+source+"{{ 1 }}")
		limit, ok := errors.AsType[*Error](err)
		if !ok || !limit.Limit || !strings.Contains(limit.Message, want) || limit.Line != 2 && want != "actions" {
			t.Errorf("%.80s gives %v", source, err)
		}
	}
}

func TestLargeOrdinaryWorkIsNotRefused(t *testing.T) {
	const source = `{{ $l := list }}{{ $s := "" }}{{ $d := dict }}
{{- range until 1000 }}{{ $l = append $l . }}{{ $s = printf "%s%05d\n" $s . }}{{ $_ := set $d (print .) $.Data }}{{ end }}
{{- len (uniq $l) }} {{ len $s }} {{ len (keys $d) }} {{ regexReplaceAll "0+" $s "$0" | len }} ` +
		`{{ seq 3 }} {{ (semver "1.2.3").Minor }} {{ get $d "none" }}.`
	output, err := execute(t.Context(), newTestScope(), source)
	if err != nil || string(output.Text) != "1000 6000 1000 6000 1 2 3 2 ." {
		t.Errorf("it gives %v and %v", output, err)
	}
}

type interrupter func()

func (i interrupter) Interrupt() int {
	i()
	return 1 << 40
}

func TestARunStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := execute(ctx, NewScope(interrupter(cancel), nil), `{{ range .Interrupt }}{{ end }}`); !errors.Is(err, context.Canceled) {
		t.Errorf("it ends with %v", err)
	}
}

func TestOutputLinesPointIntoTheTemplate(t *testing.T) {
	output, err := execute(t.Context(), newTestScope(), "a:\n{{- range 2 }}\n  - b\n{{- end }}\nc: {{ \"1\\n2\\n3\" }}\nd: 4\n")
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for line := range 8 {
		lines = append(lines, output.Line(line+1))
	}
	if want := []int{1, 3, 3, 5, 5, 5, 6, 6}; !slices.Equal(lines, want) {
		t.Errorf("the lines are %v, not %v", lines, want)
	}
}
