package karpenter

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ZoneStyle says what goes in topology.kubernetes.io/zone.
type ZoneStyle string

// The zone styles.
const (
	// ZoneLocation is fsn1, as with the other provider.
	ZoneLocation ZoneStyle = "location"
	// ZoneDatacenter is fsn1-dc14, as with Hetzner's cloud controller.
	ZoneDatacenter ZoneStyle = "datacenter"
)

// Settings are the provider's own. docs/reference/karpenter.md describes them.
type Settings struct {
	Token, Endpoint, Cluster string
	BindAddress              string
	ZoneStyle                ZoneStyle
	MemoryOverheadPercent    float64

	Refresh, UserDataInterval, Poll, Sweep    time.Duration
	OrphanGrace, JoinWarningAfter, SoldOutFor time.Duration
}

// ReadSettings reads the settings from the environment, and reports all that are wrong.
func ReadSettings(getenv func(string) string) (Settings, error) {
	var problems []error
	text := func(name, fallback string) string {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return value
		}
		return fallback
	}
	need := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	duration := func(name, fallback string) time.Duration {
		value, err := time.ParseDuration(text(name, fallback))
		need(err == nil && value > 0, "%s is %q, and must be a positive duration such as %s", name, getenv(name), fallback)
		return value
	}
	s := Settings{
		Token:            text("HCLOUD_TOKEN", ""),
		Endpoint:         text("HCLOUD_ENDPOINT", hcloud.Endpoint),
		Cluster:          text("CLUSTER_NAME", ""),
		BindAddress:      text("BIND_ADDRESS", ""),
		ZoneStyle:        ZoneStyle(text("ZONE_STYLE", string(ZoneLocation))),
		Refresh:          duration("REFRESH_INTERVAL", "5m"),
		UserDataInterval: duration("USER_DATA_INTERVAL", "1m"),
		Poll:             duration("ACTION_POLL_INTERVAL", "5s"),
		Sweep:            duration("SWEEP_INTERVAL", "2m"),
		OrphanGrace:      duration("ORPHAN_GRACE_PERIOD", "10m"),
		JoinWarningAfter: duration("JOIN_WARNING_AFTER", "5m"),
		SoldOutFor:       duration("SOLD_OUT_FOR", "5m"),
	}
	need(s.Token != "", "HCLOUD_TOKEN is not set: it takes a read and write token of the Hetzner project")
	need(!strings.ContainsFunc(s.Token, func(r rune) bool { return r <= ' ' || r > '~' }), "HCLOUD_TOKEN has a character that no token has")
	need(s.Cluster != "" && len(validation.IsValidLabelValue(s.Cluster)) == 0,
		"CLUSTER_NAME is %q, and must be 1 to 63 letters and digits, with . _ or - between them: it marks this cluster's servers", s.Cluster)
	endpoint, err := url.Parse(s.Endpoint)
	need(err == nil && (endpoint.Scheme == "https" || endpoint.Scheme == "http") && endpoint.Host != "",
		"HCLOUD_ENDPOINT must be a URL such as %s", hcloud.Endpoint)
	_, err = netip.ParseAddr(s.BindAddress)
	need(s.BindAddress == "" || err == nil, "BIND_ADDRESS is %q, and must be an IP address", s.BindAddress)
	need(s.ZoneStyle == ZoneLocation || s.ZoneStyle == ZoneDatacenter,
		"ZONE_STYLE is %q, and must be %s or %s", s.ZoneStyle, ZoneLocation, ZoneDatacenter)
	s.MemoryOverheadPercent, err = strconv.ParseFloat(text("MEMORY_OVERHEAD_PERCENT", "7.5"), 64)
	need(err == nil && s.MemoryOverheadPercent >= 0 && s.MemoryOverheadPercent <= 50,
		"MEMORY_OVERHEAD_PERCENT is %q, and must be a number from 0 to 50", getenv("MEMORY_OVERHEAD_PERCENT"))
	return s, errors.Join(problems...)
}
