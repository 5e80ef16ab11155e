package component

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/nodeconfig/featuregate"
)

// firstWithComponents is the Kubernetes from which a gate may be written kube:NAME.
const firstWithComponents = 31

// firstWithoutClouds is the Kubernetes from which no cloud provider is built in.
const firstWithoutClouds = 31

func (j *judge) checkKubernetes() {
	j.checkGates()
	j.checkSpaces()
	j.checkForms()
	j.checkEmulation()
	if j.Program == APIServer {
		j.checkAPIs()
		j.checkAdmission()
		j.checkAuthentication()
		j.checkAuthorization()
		j.checkLimits()
		return
	}
	j.checkLease()
	if port, _ := strconv.Atoi(j.text("secure-port")); port < 0 || port > math.MaxUint16 {
		j.refuse("secure-port", "choose a value in that range", "the flag secure-port must be from 0 to %d", math.MaxUint16)
	}
	j.checkNodeMasks()
	if name := j.text("cloud-provider"); j.Release >= firstWithoutClouds && name != "" && name != "external" {
		j.refuse("cloud-provider", "write external, and run that cloud's own controller manager", "it no longer has the cloud provider %s", name)
	}
	for _, name := range j.items("controllers") {
		if name != "*" {
			j.has("controllers", controllerSection, "controller", strings.TrimPrefix(name, "-"))
		}
	}
}

func (j *judge) checkGates() {
	// A program that emulates an older release has that one's gates.
	emulates, set := j.given("emulated-version"), map[string]bool{}
	j.gates(func(gate string, value bool) {
		if j.Release >= firstWithComponents {
			gate = strings.TrimPrefix(gate, "kube:")
		}
		if reason, fix := featuregate.Refusal(gate, value, version.Minor(j.Release)); reason == "" {
			set[gate] = value
		} else if !emulates {
			j.refuse("feature-gates", fix, "%s", reason)
		}
	})
	for _, unmet := range featuregate.UnmetNeeds(set, version.Minor(j.Release)) {
		if !emulates {
			j.refuse("feature-gates", unmet.Fix, "%s", unmet.Reason)
		}
	}
}

// mostEmulated is how many releases back a program can go, and never beyond firstWithComponents.
const mostEmulated = 3

func (j *judge) checkEmulation() {
	const flag = "emulated-version"
	oldest := max(j.Release-mostEmulated, firstWithComponents)
	for _, item := range j.items(flag) {
		text, ours := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(item, "kube="), "v"), "1.")
		if minor, err := strconv.Atoi(text); !ours || err != nil || minor < oldest || minor > j.Release {
			j.refuse(flag, fmt.Sprintf("write a release from 1.%d to 1.%d, without a patch number", oldest, j.Release), "it cannot emulate %q", item)
		}
	}
}

// checkNodeMasks finds sizes of a node's pod subnet that do not go with each other, or with the cluster's families.
func (j *judge) checkNodeMasks() {
	const either, v4, v6 = "node-cidr-mask-size", "node-cidr-mask-size-ipv4", "node-cidr-mask-size-ipv6"
	allocates, err := strconv.ParseBool(cmp.Or(j.text("allocate-node-cidrs"), "true"))
	if err != nil || !allocates || len(j.PodSubnets) == 0 || j.given("cluster-cidr") ||
		slices.ContainsFunc(j.items("controllers"), func(name string) bool { return name == "-nodeipam" || name == "-node-ipam-controller" }) {
		return
	}
	set := func(flag string) bool { return j.given(flag) && j.text(flag) != "0" }
	own, other := v4, v6
	if j.PodSubnets[0].Addr().Is6() {
		own, other = v6, v4
	}
	switch dual := len(j.PodSubnets) > 1; {
	case dual && set(either):
		j.refuse(either, "write "+v4+" and "+v6, "it refuses %s in a dual-stack cluster", either)
	case set(either) && (set(v4) || set(v6)):
		j.refuse(either, "keep only "+own, "it refuses %s together with the flag for one address family", either)
	case set(either) && j.Talos.Has(version.PassesNodeMasks) && !j.given(own):
		j.refuse(either, "write "+own, "it refuses %s together with %s, which Talos passes from %s on",
			either, own, version.PassesNodeMasks.Since())
	case !dual && set(other):
		j.refuse(other, "take it out", "it refuses %s, since podSubnets has no subnet of that family", other)
	}
}

// needConfig lists the admission plugins that do not start without a configuration.
var needConfig = []string{"EventRateLimit", "ImagePolicyWebhook"}

func (j *judge) checkAdmission() {
	const enable, disable = "enable-admission-plugins", "disable-admission-plugins"
	for _, flag := range []string{enable, disable} {
		for _, plugin := range j.items(flag) {
			j.has(flag, pluginSection, "admission plugin", plugin)
		}
	}
	for _, plugin := range j.items(enable) {
		if slices.Contains(needConfig, plugin) && !slices.Contains(j.Configured, plugin) && !j.given("admission-control-config-file") {
			j.refuse(enable, "configure it under cluster.apiServer.admissionControl, or in a KubeAdmissionControlConfig",
				"the admission plugin %s has no configuration", plugin)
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
	documents, err := yamlfile.Parse("", []byte(j.Files[j.text(config)]))
	if err == nil && len(documents) > 0 && !yamlfile.IsNull(yamlfile.Get(documents[0], "anonymous")) {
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
	for _, pair := range []struct{ mode, file string }{
		{"ABAC", "authorization-policy-file"}, {"Webhook", "authorization-webhook-config-file"},
	} {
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
var apiServerCounts = []string{
	"audit-log-maxage", "audit-log-maxbackup", "audit-log-maxsize",
	"max-mutating-requests-inflight", "max-requests-inflight", "min-request-timeout", "request-timeout",
}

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
		j.refuse(j.firstGiven(renewFlag, leaseFlag), "raise "+leaseFlag,
			"%s (%s) must be longer than %s (%s)", leaseFlag, lease, renewFlag, renew)
	case float64(renew) <= retryJitter*float64(retry):
		j.refuse(j.firstGiven(retryFlag, renewFlag), "lower "+retryFlag,
			"%s (%s) must be longer than %v times %s (%s)", renewFlag, renew, retryJitter, retryFlag, retry)
	}
}
