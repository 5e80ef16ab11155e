package factory

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// The ids are those that the Image Factory gives these schematics.
const (
	emptyID   = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"
	argsID    = "9cba8e32753f91a16c1837ab8abf356af021706ef284aef07380780177d9a06c"
	overlayID = "ee21ef4a5ef808a9b7484cc0dda0f25075021691c8c09a276591eedb638ea1f9"
)

func TestASchematicHasTheFactorysIDHoweverItIsWritten(t *testing.T) {
	for text, want := range map[string]string{
		"{}":                                   emptyID,
		"customization: {extraKernelArgs: []}": emptyID,
		"customization:\n  extraKernelArgs: [noapic, nolapic] # why":      argsID,
		`{"customization": {"extraKernelArgs": ["noapic", "nolapic"]}}`:   argsID,
		"overlay: {name: rpi_generic, image: siderolabs/sbc-raspberrypi}": overlayID,
	} {
		if got, err := Parse([]byte(text)); err != nil || got.ID != want {
			t.Errorf("%s: got %s, %v", text, got.ID, err)
		}
	}
}

func call(t *testing.T, f *Factory, method, path, body string) *httptest.ResponseRecorder {
	t.Helper()
	answer := httptest.NewRecorder()
	f.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)))
	return answer
}

func TestOnlyTheEmptySchematicIsKnownWithoutBeingRegistered(t *testing.T) {
	for id, want := range map[string]int{emptyID: http.StatusOK, argsID: http.StatusNotFound} {
		if got := call(t, New(), http.MethodGet, "/schematics/"+id, ""); got.Code != want {
			t.Errorf("%s: got %d, want %d", id, got.Code, want)
		}
	}
}

func TestARegisteredSchematicIsServedUnderItsID(t *testing.T) {
	f := New()
	answer := call(t, f, http.MethodPost, "/schematics",
		"customization: {extraKernelArgs: [quiet], systemExtensions: {officialExtensions: [any/name]}, bootloader: grub}")
	var created struct{ ID, Schematic string }
	if err := json.Unmarshal(answer.Body.Bytes(), &created); err != nil || answer.Code != http.StatusCreated {
		t.Fatalf("got %d %s", answer.Code, answer.Body)
	}
	served := call(t, f, http.MethodGet, "/schematics/"+created.ID, "").Body.String()
	s, err := Parse([]byte(served))
	if err != nil || s.ID != created.ID || served != created.Schematic {
		t.Errorf("registered %+v, and got %q, %v", created, served, err)
	}
	if !slices.Equal(s.KernelArgs, []string{"quiet"}) || !slices.Equal(s.Extensions, []string{"any/name"}) || s.Bootloader != "grub" {
		t.Errorf("got %+v", s)
	}
}

func TestABadSchematicIsRefused(t *testing.T) {
	for name, body := range map[string]string{
		"not YAML":             "{",
		"an unknown key":       "customization: {kernelArgs: [quiet]}",
		"a META key too large": "customization: {meta: [{key: 256, value: a}]}",
		"over a mebibyte":      "{} #" + strings.Repeat("a", 1<<20),
	} {
		if got := call(t, New(), http.MethodPost, "/schematics", body); got.Code != http.StatusBadRequest {
			t.Errorf("%s: got %d", name, got.Code)
		}
	}
}
