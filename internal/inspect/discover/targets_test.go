package discover

import (
	"fmt"
	"strings"
	"testing"
)

func TestTargets(t *testing.T) {
	// A target that was named by itself ends in "!".
	for args, want := range map[string]string{
		"127.0.1.10":                      "127.0.1.10!",
		"127.0.1.10-12":                   "127.0.1.10 127.0.1.11 127.0.1.12",
		"127.0.1.255-127.0.2.0":           "127.0.1.255 127.0.2.0",
		"127.0.1.8/31 127.0.1.9":          "127.0.1.8 127.0.1.9!",
		"127.0.1.9 127.0.1.8-9":           "127.0.1.9! 127.0.1.8",
		"::ffff:127.0.1.9 127.0.1.9":      "127.0.1.9!",
		"[::1] 0:0::1":                    "::1!",
		"2001:db8::/127":                  "2001:db8:: 2001:db8::1",
		"2001:db8::f-2001:db8::10":        "2001:db8::f 2001:db8::10",
		"Rack-1.example. rack-1.example":  "rack-1.example!",
		"255.255.255.254-255.255.255.255": "255.255.255.254 255.255.255.255",
	} {
		targets, err := Targets(strings.Fields(args))
		var got []string
		for _, target := range targets {
			got = append(got, target.Address+map[bool]string{true: "!"}[target.Named])
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, %v; want %s", args, got, err, want)
		}
	}
	if targets, err := Targets([]string{"127.0.0.0/20", "127.0.1.0/24"}); len(targets) != MaxTargets {
		t.Errorf("repeats count against the limit: %d targets, %v", len(targets), err)
	}
}

func TestBadTargetsAreRefused(t *testing.T) {
	for want, cases := range map[string][]string{
		"has no default": {""},
		"more than 4096": {
			"127.0.0.0/19", "127.0.0.0/20 127.1.0.1", "127.0.0.0/20 a.example", "2001:db8::/64", "::/0", "127.0.0.1-127.255.0.1",
		},
		"ends before it starts": {"127.0.1.40-10"},
		"whole subnet":          {"127.0.1.10/24"},
		"cannot be a machine's": {"0.0.0.0", "::", "224.0.0.1", "0.0.0.0/30"},
		"is not an address": {
			"127.0.1.300", "127.0.1", "127.0.1.300-400", "127.0.1.1-256", "127.0.1.1-", "127.0.1.1-x", "127.0.1.1-::1", "127.0.1.0/33",
			"127.0.1.1:50000", "127.0.1.1,127.0.1.2", "https://a.example", "fe80::1%eth0", "2001:db8::1-5", ".", "-",
		},
	} {
		for _, args := range cases {
			if _, err := Targets(strings.Fields(args)); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%q gives %v, want %q", args, err, want)
			}
		}
	}
}
