package factory

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// The environment variables with the credentials for a private factory.
const (
	UsernameVariable = "TALWARD_FACTORY_USERNAME"
	PasswordVariable = "TALWARD_FACTORY_PASSWORD"
	TokenVariable    = "TALWARD_FACTORY_TOKEN"
)

const (
	attempts       = 4
	firstPause     = 250 * time.Millisecond
	attemptTimeout = 20 * time.Second
	longestAnswer  = 1 << 20
	longestQuote   = 200

	// bypass ends a fix.
	bypass = "; if the factory has the schematic already, image.schematic can name it instead"
)

// Needed reports whether the factory has to be told of an image before a node can pull it.
func Needed(image spec.Image) bool {
	return !image.Installer.IsSet() && !image.Schematic.IsSet() && (image.Customised() || image.FactoryOwner.Value != "")
}

// Register gives the factory an image's schematic, if that is Needed. It is safe
// to repeat. The factory does not look at the names of extensions until it builds.
func Register(ctx context.Context, image spec.Image) error {
	if !Needed(image) {
		return nil
	}
	s, err := schematic.Of(image)
	if err != nil {
		return finding.InvalidValue.Errorf("%v", err).At(image.Source)
	}
	text, textErr := s.Text()
	id, idErr := s.ID()
	if err := cmp.Or(textErr, idErr); err != nil {
		return finding.InvalidValue.Errorf("%v", err).At(image.Source)
	}

	r := registration{image: image, address: Address(image), id: id}
	// These are meant for a private factory, which another pool may use.
	if !isPublic(r.address) {
		r.authorization, r.secrets = credentials()
	}
	if r.authorization != "" && isExposed(r.address) {
		return finding.InvalidValue.Errorf("the Image Factory's credentials would go to %s unencrypted", r.address).At(r.addressSource()).
			Fixf("use https:// in image.factoryURL, or unset %s and %s if this factory needs none"+bypass, PasswordVariable, TokenVariable)
	}
	for attempt := 1; ; attempt++ {
		status, body, err := r.post(ctx, text)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil && status < http.StatusInternalServerError && status != http.StatusTooManyRequests:
			return r.judge(status, body)
		case attempt == attempts || errors.As(err, new(*tls.CertificateVerificationError)):
			return r.unreachable(status, body, err)
		case !wait.Sleep(ctx, firstPause<<(attempt-1)):
			return ctx.Err()
		}
	}
}

// credentials returns the Authorization header, and each form in which it may be echoed.
func credentials() (header string, secrets []string) {
	if token := strings.TrimSpace(os.Getenv(TokenVariable)); token != "" {
		return "Bearer " + token, []string{token}
	}
	if password := os.Getenv(PasswordVariable); password != "" {
		pair := base64.StdEncoding.EncodeToString([]byte(os.Getenv(UsernameVariable) + ":" + password))
		return "Basic " + pair, []string{pair, password}
	}
	return "", nil
}

type registration struct {
	image         spec.Image
	address, id   string
	authorization string
	secrets       []string
}

func (r registration) post(ctx context.Context, text []byte) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.address+"/schematics", bytes.NewReader(text))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/yaml")
	request.Header.Set("User-Agent", "talward")
	if r.authorization != "" {
		request.Header.Set("Authorization", r.authorization)
	}
	// A transport follows no redirect, which would lead to an address that the file does not name.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	return response.StatusCode, body, err
}

func (r registration) judge(status int, body []byte) error {
	var answer struct {
		ID        string `json:"id"`
		Schematic string `json:"schematic"`
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		f := finding.FactoryRefused.Errorf("the Image Factory at %s denies access: %s", r.address, r.quote(status, body)).At(r.addressSource())
		if r.authorization == "" {
			return f.Fixf("set %s and %s, or %s", UsernameVariable, PasswordVariable, TokenVariable)
		}
		return f.Fixf("check %s and %s, or %s, and that image.factoryOwner is that user", UsernameVariable, PasswordVariable, TokenVariable)
	case status == http.StatusBadRequest:
		return finding.FactoryRefused.Errorf("the Image Factory at %s refuses the schematic: %s", r.address, r.quote(status, body)).
			At(r.image.Source).Fixf("correct the image, or upgrade the factory if it lacks one of the fields")
	case status >= http.StatusMultipleChoices || json.Unmarshal(body, &answer) != nil || answer.ID == "":
		return finding.FactoryRefused.Errorf("%s does not answer as an Image Factory does: %s", r.address, r.quote(status, body)).
			At(r.addressSource()).Fixf("set image.factoryURL to the address of the factory itself, not of a registry or a redirect in front of it")
	case answer.ID == r.id:
		return nil
	}

	f := finding.SchematicMismatch.Errorf("the Image Factory at %s gives the schematic the id %s, but the installer's name has %s",
		r.address, r.clean(answer.ID), r.id).At(r.image.Source)
	// A factory that asks for credentials writes the user into the schematic.
	var stored schematic.Schematic
	if yaml.Unmarshal([]byte(answer.Schematic), &stored) == nil && stored.Owner != "" && stored.Owner != r.image.FactoryOwner.Value {
		return f.Fixf("add to image: factoryOwner: %q", r.clean(stored.Owner))
	}
	return f.Fixf("describe the image by the factory's id alone: image: {schematic: %q}", r.clean(answer.ID))
}

func (r registration) unreachable(status int, body []byte, err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	reason := r.quote(status, body)
	if errors.Is(err, context.DeadlineExceeded) {
		reason = fmt.Sprintf("no answer in %s", attemptTimeout)
	} else if err != nil {
		reason = r.clean(err.Error())
	}
	return finding.FactoryUnreachable.Errorf("the schematic %s cannot be registered at %s: %s", r.id, r.address, reason).
		At(r.addressSource()).Fixf("try again, or check the address (image.factoryURL) and HTTPS_PROXY" + bypass)
}

func (r registration) addressSource() finding.Source {
	return cmp.Or(r.image.FactoryURL.Source, r.image.Factory.Source, r.image.Source)
}

func (r registration) quote(status int, body []byte) string {
	text := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	if said := r.clean(string(body)); said != "" && !strings.HasPrefix(said, "<") {
		text += ": " + said
	}
	return text
}

// clean makes a short line of what a server said, without the credentials.
func (r registration) clean(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	if runes := []rune(strings.Join(strings.Fields(text), " ")); len(runes) > longestQuote {
		return string(runes[:longestQuote]) + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}
