package hetzner

import (
	"errors"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

func TestExplain(t *testing.T) {
	const userData = "cluster:\n  token: abcdef.0123456789abcdef\n"
	field := func(name, message string) error {
		return hcloud.Error{Code: "invalid_input", Message: "invalid input", Details: hcloud.ErrorDetailsInvalidInput{
			Fields: []hcloud.ErrorDetailsInvalidInputField{{Name: name, Messages: []string{message}}},
		}}
	}
	c := &Client{options: Options{Token: "the-token-of-the-project"}}
	for _, test := range []struct {
		err  error
		kind Kind
		want string
	}{
		{hcloud.Error{Code: "resource_unavailable", Message: "no stock"}, SoldOut, "no stock (resource_unavailable)"},
		{hcloud.ActionError{Code: "placement_error", Message: "no host"}, SoldOut, "no host (placement_error)"},
		{field("location", "unsupported location for server type"), retired,
			"invalid input: location unsupported location for server type (invalid_input)"},
		{hcloud.Error{Code: "service_error", Message: "group 1 contains already 10 servers"}, groupUnusable,
			"group 1 contains already 10 servers (service_error)"},
		{hcloud.Error{Code: "service_error", Message: "oops"}, Outage, "oops (service_error)"},
		{hcloud.Error{Code: "no_subnet_available", Message: "full\x1b[2J"}, Refused, "full [2J (no_subnet_available)"},
		{field("user_data", "hunter2"), Refused, "Hetzner refused the user data, in words that may quote it (invalid_input)"},
		{field("body", `near "...23456789abcdef\n"`), Refused, `invalid input: body near "(redacted)\n" (invalid_input)`},
		{errors.New("Bearer the-token-of-the-project"), Outage, "Bearer (redacted)"},
		{errors.New(strings.Repeat("x ", 192) + "abcdef.0123456789abcdef"), Outage, strings.Repeat("x ", 192) + "..."},
	} {
		got := c.explain(test.err, userData)
		if KindOf(got) != test.kind || got.Error() != test.want || errors.Unwrap(got) != nil {
			t.Errorf("%v gives %q of kind %d, want %q of kind %d", test.err, got, KindOf(got), test.want, test.kind)
		}
	}
}

func TestHourly(t *testing.T) {
	for prices, want := range map[[2]string]float64{
		{"0.5", "1"}: 0.5, {"", "730"}: 1, {"0.0000", "730"}: 1, {"NaN", "Inf"}: 0, {"-1", ""}: 0,
	} {
		if got := hourly(prices[0], prices[1]); got != want {
			t.Errorf("%q gives %v, want %v", prices, got, want)
		}
	}
}
