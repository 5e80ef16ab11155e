package component

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/talward/talward/internal/featuregate"
	"github.com/talward/talward/internal/suggest"
	"github.com/talward/talward/internal/version"
	"github.com/talward/talward/internal/yamlfile"
)

// firstWithComponents is the Kubernetes from which a gate may be written kube:NAME.
const firstWithComponents = 31

func (j *judge) checkKubernetes() {
	j.gates(func(gate string, value bool) {
		if j.Release >= firstWithComponents {
			gate = strings.TrimPrefix(gate, "kube:")
		}
		// A program that emulates an older release has that one's gates.
		if reason, fix := featuregate.Refusal(gate, value, version.Minor(j.Release)); reason != "" && !j.given("emulated-version") {
			j.refuse("feature-gates", fix, "%s", reason)
		}
	})
	if j.Program == APIServer {
		j.checkAdmission()
		j.checkAuthentication()
		j.checkAuthorization()
		j.checkLimits()
		return
	}
	j.checkLease()
	for _, name := range j.items("controllers") {
		if name != "*" {
			j.has("controllers", controllerSection, "controller", strings.TrimPrefix(name, "-"))
		}
	}
}

func (j *judge) checkAdmission() {
	const enable, disable = "enable-admission-plugins", "disable-admission-plugins"
	for _, flag := range []string{enable, disable} {
		for _, plugin := range j.items(flag) {
			j.has(flag, pluginSection, "admission plugin", plugin)
		}
	}
	for _, plugin := range j.items(disable) {
		if plugin == "NodeRestriction" {
			j.refuse(disable, "take it out", "Talos enables the admission plugin %s, so it cannot be disabled", plugin)
		} else if slices.Contains(j.items(enable), plugin) {
			j.refuse(disable, "take it out of one list", "the admission plugin %s is both enabled and disabled", plugin)
		}
	}
	if len(j.items("admission-control")) > 0 {
		j.refuse("admission-control", "write "+enable, "it refuses admission-control together with %s, which Talos passes", enable)
	}
}

func (j *judge) checkAuthentication() {
	const issuer, client, config = "oidc-issuer-url", "oidc-client-id", "authentication-config"
	flags := j.sorted()
	oidc := slices.IndexFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "oidc-") })
	switch {
	case oidc < 0:
	case j.text(config) != "":
		j.refuse(flags[oidc], "move the setting into that file's jwt list", "it refuses %s together with %s", flags[oidc], config)
	case j.written[issuer] == "" || j.written[client] == "":
		j.refuse(flags[oidc], "set both, or take every oidc- flag out", "OIDC needs both %s and %s", issuer, client)
	case j.given(issuer) && !strings.HasPrefix(j.text(issuer), "https://"):
		j.refuse(issuer, "write the issuer's URL with https://", "%s must be an https URL", issuer)
	}
	if documents, err := yamlfile.Parse("", []byte(j.Files[j.text(config)])); err == nil && len(documents) > 0 && !yamlfile.IsNull(yamlfile.Get(documents[0], "anonymous")) {
		j.refuse(config, "take anonymous out of the file; from Talos 1.14, KubeAuthenticationConfig can have it",
			"it refuses anonymous in the file of %s together with the flag anonymous-auth, which Talos passes", config)
	}
}

var authorizationModes = []string{"AlwaysAllow", "AlwaysDeny", "ABAC", "Webhook", "RBAC", "Node"}

func (j *judge) checkAuthorization() {
	const flag = "authorization-mode"
	for _, mode := range j.items(flag) {
		if !slices.Contains(authorizationModes, mode) {
			j.refuse(flag, suggest.Respell(mode, authorizationModes), "it has no authorization mode %s", mode)
		}
	}
	for _, pair := range []struct{ mode, file string }{{"ABAC", "authorization-policy-file"}, {"Webhook", "authorization-webhook-config-file"}} {
		switch used, hasFile := slices.Contains(j.items(flag), pair.mode), j.text(pair.file) != ""; {
		case used && !hasFile:
			j.refuse(flag, "set "+pair.file, "the authorization mode %s needs %s", pair.mode, pair.file)
		case hasFile && !used:
			j.refuse(pair.file, "add "+pair.mode+" to "+flag, "%s needs the authorization mode %s", pair.file, pair.mode)
		}
	}
}

// apiServerLimits holds the least and the greatest value of a flag.
var apiServerLimits = map[string][2]float64{"goaway-chance": {0, 0.02}, "secure-port": {1, 65535}}

// apiServerCounts are the flags that may not be negative.
var apiServerCounts = []string{"audit-log-maxage", "audit-log-maxbackup", "audit-log-maxsize", "max-mutating-requests-inflight", "max-requests-inflight", "min-request-timeout", "request-timeout"}

func (j *judge) checkLimits() {
	for _, flag := range j.sorted() {
		// Kubernetes 1.30 does not validate its general options.
		if j.Release == 30 && flag != "secure-port" && !strings.HasPrefix(flag, "audit-") {
			continue
		}
		number, _ := strconv.ParseFloat(j.text(flag), 64)
		if limits, limited := apiServerLimits[flag]; limited && (number < limits[0] || number > limits[1]) {
			j.refuse(flag, "choose a value in that range", "the flag %s must be from %v to %v", flag, limits[0], limits[1])
		} else if slices.Contains(apiServerCounts, flag) && strings.HasPrefix(j.text(flag), "-") {
			j.refuse(flag, "choose 0 or more", "the flag %s cannot be negative", flag)
		}
	}
}

// retryJitter is the factor by which client-go stretches the retry period of a leader election.
const retryJitter = 1.2

func (j *judge) checkLease() {
	if elects, err := strconv.ParseBool(j.text("leader-elect")); err == nil && !elects {
		return
	}
	const leaseFlag, renewFlag, retryFlag = "leader-elect-lease-duration", "leader-elect-renew-deadline", "leader-elect-retry-period"
	timer := func(flag, fallback string) time.Duration {
		duration, _ := time.ParseDuration(cmp.Or(j.text(flag), fallback))
		return duration
	}
	// The scheduler's config may hold the other timers.
	if j.Program == Scheduler && (!j.given(leaseFlag) || !j.given(renewFlag)) {
		return
	}
	switch lease, renew, retry := timer(leaseFlag, "15s"), timer(renewFlag, "10s"), timer(retryFlag, "2s"); {
	case lease <= renew:
		j.refuse(j.firstGiven(renewFlag, leaseFlag), "raise "+leaseFlag, "%s (%s) must be longer than %s (%s)", leaseFlag, lease, renewFlag, renew)
	case float64(renew) <= retryJitter*float64(retry):
		j.refuse(j.firstGiven(retryFlag, renewFlag), "lower "+retryFlag, "%s (%s) must be longer than %v times %s (%s)", renewFlag, renew, retryJitter, retryFlag, retry)
	}
}
