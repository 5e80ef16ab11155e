package component

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/talward/talward/internal/base/version"
)

func (j *judge) checkEtcd() {
	j.gates(func(gate string, _ bool) { j.has("feature-gates", etcdGateSection, "feature gate", gate) })
	j.checkEtcdTwins()
	j.checkEtcdTimers()
	j.checkEtcdMetrics()
	const retention = "auto-compaction-retention"
	if text := j.text(retention); text != "" {
		_, notDuration := time.ParseDuration(text)
		if hours, err := strconv.Atoi(text); notDuration != nil && (err != nil || hours < 0) {
			j.refuse(retention, "write a number, or a duration such as 30m or 48h", "the flag %s cannot be %q", retention, text)
		}
	}
	if j.Talos.Has(version.Etcd37) || j.text("tls-min-version") == "TLS1.3" {
		const reason = "its least TLS version is 1.3, and it then refuses %s"
		if len(j.items("cipher-suites")) > 0 {
			j.refuse("cipher-suites", "take it out", reason, "cipher-suites")
		}
		if j.text("tls-max-version") == "TLS1.2" {
			j.refuse("tls-max-version", "take it out", reason, "tls-max-version")
		}
	}
}

// experimentalOfTalos are the experimental flags that Talos passes before 1.14.
var experimentalOfTalos = []string{
	"experimental-compact-hash-check-enabled", "experimental-initial-corrupt-check", "experimental-watch-progress-notify-interval",
}

// etcdGateFlags maps each gate of etcd 3.6 to the flag that it replaces.
var etcdGateFlags = map[string]string{
	"CompactHashCheck":             "experimental-compact-hash-check-enabled",
	"InitialCorruptCheck":          "experimental-initial-corrupt-check",
	"LeaseCheckpoint":              "experimental-enable-lease-checkpoint",
	"LeaseCheckpointPersist":       "experimental-enable-lease-checkpoint-persist",
	"StopGRPCServiceOnDefrag":      "experimental-stop-grpc-service-on-defrag",
	"TxnModeWriteWithSharedBuffer": "experimental-txn-mode-write-with-shared-buffer",
}

// checkEtcdTwins finds a setting that is given under both its old and its new name.
func (j *judge) checkEtcdTwins() {
	both := func(flag, name, old string) {
		switch {
		case j.given(old):
			j.refuse(flag, "take "+old+" out", "it refuses %s together with %s", name, old)
		case !j.Talos.Has(version.Etcd37) && slices.Contains(experimentalOfTalos, old):
			j.refuse(flag, "take it out", "it refuses %s together with %s, which Talos passes", name, old)
		}
	}
	for _, flag := range j.sorted() {
		both(flag, flag, "experimental-"+flag)
	}
	for _, item := range j.items("feature-gates") {
		gate, _, _ := strings.Cut(item, "=")
		both("feature-gates", gate, etcdGateFlags[gate])
	}
}

// etcd's timers are in milliseconds.
const (
	defaultHeartbeat, defaultElection = "100", "1000"
	longestElection                   = 50000
	heartbeatsPerElection             = 5
)

func (j *judge) checkEtcdTimers() {
	heartbeat, _ := strconv.ParseUint(cmp.Or(j.text("heartbeat-interval"), defaultHeartbeat), 0, 32)
	election, _ := strconv.ParseUint(cmp.Or(j.text("election-timeout"), defaultElection), 0, 32)
	// A timer that could not be read would be judged by its default.
	for _, flag := range []string{"heartbeat-interval", "election-timeout"} {
		if j.written[flag] != "" && !j.given(flag) {
			return
		}
	}
	switch {
	case heartbeat == 0:
		j.refuse("heartbeat-interval", "write the milliseconds, such as "+defaultHeartbeat, "heartbeat-interval cannot be 0")
	case election > longestElection:
		j.refuse("election-timeout", "write at most "+strconv.Itoa(longestElection), "election-timeout is too long at %d ms", election)
	case election < heartbeatsPerElection*heartbeat:
		j.refuse(j.firstGiven("election-timeout", "heartbeat-interval"),
			"set election-timeout to "+strconv.FormatUint(min(10*heartbeat, longestElection), 10),
			"election-timeout (%d ms) must be at least %d times heartbeat-interval (%d ms)", election, heartbeatsPerElection, heartbeat)
	}
}

func (j *judge) checkEtcdMetrics() {
	const flag, fix = "listen-metrics-urls", "write http://0.0.0.0:2381"
	for _, text := range j.items(flag) {
		u, err := url.Parse(text)
		if err != nil || !strings.HasPrefix(u.Scheme, "http") {
			continue
		}
		switch ip := net.ParseIP(u.Hostname()); {
		case ip == nil && u.Hostname() != "localhost":
			j.refuse(flag, fix, "it listens only on an IP address, and %s has %s", flag, text)
		case ip.IsUnspecified() && (u.Port() == "2379" || u.Port() == "2380"):
			j.refuse(flag, fix, "%s has port %s, on which it listens already", flag, u.Port())
		}
	}
}
