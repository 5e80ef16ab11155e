package hetzner

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talward/talward/internal/base/redact"
)

// Kind says what to do about an error.
type Kind int

// The kinds of error.
const (
	// Outage passes by itself. The request may or may not have been carried out.
	Outage Kind = iota
	// Refused needs a person.
	Refused
	// SoldOut means that another server type or location may do.
	SoldOut
	// Quota is a limit of the account, which another location does not lift.
	Quota

	retired
	nameTaken
	groupUnusable
)

// Error is a failure of the API, in words that are safe to log and to publish.
// It wraps nothing, because Hetzner's own error may quote the user data.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// KindOf returns the kind of an error. One that is not the API's counts as an outage.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Outage
}

// Passing reports whether err is a failure that needs nobody's help.
func Passing(err error) bool { return err != nil && KindOf(err) == Outage }

// explain turns an error of hcloud-go into an Error. secrets are texts that were sent
// with the request and must not come back in the message.
func (c *Client) explain(err error, secrets ...string) error {
	if _, done := errors.AsType[*Error](err); done || err == nil {
		return err
	}
	kind, text := Outage, err.Error()
	if paused, ok := errors.AsType[pausedError](err); ok {
		text = paused.Error()
	} else if failed, ok := errors.AsType[hcloud.ActionError](err); ok {
		kind, text = classify(hcloud.ErrorCode(failed.Code), failed.Message), describe(failed.Code, failed.Message)
	} else if refused, ok := errors.AsType[hcloud.Error](err); ok {
		message := refused.Message + details(refused)
		kind, text = classify(refused.Code, message), describe(string(refused.Code), message)
		if response := refused.Response(); kind == Refused && response != nil && response.StatusCode >= http.StatusInternalServerError {
			kind = Outage
		}
	}
	return &Error{Kind: kind, Message: scrub(text, append(secrets, c.options.Token))}
}

func classify(code hcloud.ErrorCode, message string) Kind {
	message = strings.ToLower(strings.ReplaceAll(message, "_", " "))
	switch code {
	case hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError:
		return SoldOut
	case hcloud.ErrorCodeInvalidServerType:
		return retired
	case hcloud.ErrorCodeResourceLimitExceeded:
		return Quota
	case hcloud.ErrorCodeUniquenessError:
		return nameTaken
	case hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict, hcloud.ErrorCodeRateLimitExceeded, hcloud.ErrorCodeMaintenance,
		hcloud.ErrorCodeServerError, hcloud.ErrorCodeTimeout, hcloud.ErrorCodeBadGateway, hcloud.ErrorCodeUnknownError, "unavailable":
		return Outage
	}
	switch {
	case strings.Contains(message, "unsupported location"):
		return retired
	case strings.Contains(message, "placement group"), strings.Contains(message, "contains already"):
		return groupUnusable
	case code == hcloud.ErrorCodeServiceError:
		return Outage
	}
	return Refused
}

func describe(code, message string) string {
	if code == string(hcloud.ErrorCodeJSONError) || strings.Contains(message, "user_data") {
		message = "Hetzner refused the user data, in words that may quote it"
	}
	return fmt.Sprintf("%s (%s)", message, code)
}

// details returns the fields or the limits that an error names.
func details(err hcloud.Error) string {
	var parts []string
	if input, ok := err.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range input.Fields {
			parts = append(parts, field.Name+" "+strings.Join(field.Messages, ", "))
		}
	}
	// hcloud-go does not decode the limits.
	var body struct {
		Error struct {
			Details struct{ Limits []struct{ Name string } }
		}
	}
	if response := err.Response(); response != nil && json.NewDecoder(response.Body).Decode(&body) == nil {
		for _, limit := range body.Error.Details.Limits {
			parts = append(parts, limit.Name)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return ": " + strings.Join(parts, "; ")
}

const (
	// An echo is a word that has this many characters in a row in common with a secret.
	echoLength     = 12
	longestMessage = 400
)

var longWord = regexp.MustCompile(fmt.Sprintf(`[\w+/=.-]{%d,}`, echoLength))

func scrub(text string, secrets []string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	if len(text) > longestMessage {
		// The last word goes too: what is left of it might be too short to be known for an echo.
		text = text[:strings.LastIndexByte(text[:longestMessage], ' ')+1] + "..."
	}
	return longWord.ReplaceAllStringFunc(text, func(word string) string {
		for i := 0; i+echoLength <= len(word); i++ {
			for _, secret := range secrets {
				if strings.Contains(secret, word[i:i+echoLength]) {
					return redact.Mask
				}
			}
		}
		return word
	})
}
