package component

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// form is what a flag of Kubernetes must look like, where its type does not say.
type form struct {
	fits func(value string) bool
	want string
}

func matching(pattern, want string) form {
	return form{regexp.MustCompile(`^(` + pattern + `)$`).MatchString, want}
}

// listOf is matching for each of a list's entries.
func listOf(entry, want string) form { return matching(`((`+entry+`)?(,|$))*`, want) }

var forms = map[string]form{
	"oidc-required-claim":      matching(`|.*=.*`, "CLAIM=VALUE"),
	"oidc-signing-algs":        listOf(`[REP]S(256|384|512)`, "algorithms with a public key, such as RS256,ES256"),
	"service-account-jwks-uri": matching(`|(?i:https)://.*`, "the URL with https://"),
	"service-cluster-ip-range": listOf(`[^,]+/\d+`, "a subnet such as 10.96.0.0/12"),
	"vmodule":                  listOf(`[^,=]+=\d+`, "FILE=LEVEL, or set the level for all files with v"),
	"watch-cache-sizes":        listOf(`[^,#]+#\d+`, "RESOURCE#SIZE, such as secrets#0"),
	"cors-allowed-origins": {func(value string) bool {
		return !slices.ContainsFunc(strings.Split(value, ","), func(origin string) bool { _, err := regexp.Compile(origin); return err != nil })
	}, `regular expressions, such as //example\.com$`},
	"service-account-max-token-expiration": {func(value string) bool {
		duration, _ := time.ParseDuration(value)
		return duration == 0 || duration >= time.Hour
	}, "1h or more"},
}

func (j *judge) checkForms() {
	for _, flag := range j.sorted() {
		if f, has := forms[flag]; has && !f.fits(j.text(flag)) {
			j.refuse(flag, "write "+f.want, "the flag %s cannot be %q", flag, j.text(flag))
		}
	}
}

// checkSpaces finds a space in a list that reaches the program as it is written. Talos
// trims the lists that it adds to its own, such as enable-admission-plugins.
func (j *judge) checkSpaces() {
	for _, flag := range []string{"disable-admission-plugins", "tls-cipher-suites"} {
		if strings.Contains(strings.Join(j.values[flag], ","), " ") {
			j.refuse(flag, "write "+strings.Join(j.items(flag), ","), "it takes a space in %s for part of a name", flag)
		}
	}
}
