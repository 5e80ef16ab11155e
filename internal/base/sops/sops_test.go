package sops

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/talward/talward/internal/lab/testenv"
)

const plain = "name: in-the-open\ntoken: under-cover\n"

// newKey gives sops one age key, and none of the workstation's keys or key services.
func newKey(t *testing.T) Keys {
	t.Helper()
	testenv.Require(t, "sops")
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "SOPS_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	identity, recipient, err := testenv.AgeKey()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("SOPS_AGE_KEY", identity)
	return Keys{Age: []string{recipient}}
}

func seal(t *testing.T, keys Keys, only ...string) string {
	t.Helper()
	sealed, err := Encrypt(t.Context(), []byte(plain), keys, only...)
	if err != nil {
		t.Fatal(err)
	}
	return string(sealed)
}

func TestEveryValueIsEncryptedWhateverTheFoldersRulesSay(t *testing.T) {
	keys, project, temp := newKey(t), t.TempDir(), t.TempDir()
	testenv.WriteFiles(t, project, map[string]string{".sops.yaml": "creation_rules: [{encrypted_regex: '^nothing$'}]\n"})
	t.Chdir(project)
	t.Setenv("TMPDIR", temp)
	sealed := seal(t, keys)
	if strings.Contains(sealed, "in-the-open") || strings.Contains(sealed, "under-cover") {
		t.Errorf("a value is in clear:\n%s", sealed)
	}
	if got, err := Decrypt(t.Context(), []byte(sealed), YAML); err != nil || string(got) != plain {
		t.Errorf("got %q, %v", got, err)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestWhatIsLeftInClearCanBeEditedWithoutSops(t *testing.T) {
	// A name must match in full, so "nam" leaves "name" alone.
	sealed := seal(t, newKey(t), "nam", "token")
	if strings.Contains(sealed, "under-cover") {
		t.Errorf("the token is in clear:\n%s", sealed)
	}
	got, err := Decrypt(t.Context(), []byte(strings.Replace(sealed, "in-the-open", "edited", 1)), YAML)
	if err != nil || string(got) != "name: edited\ntoken: under-cover\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEachRecipientCanDecryptAndNobodyElse(t *testing.T) {
	other := newKey(t)
	own := newKey(t)
	shared := seal(t, Keys{Age: append(other.Age, own.Age...)})
	if got, err := Decrypt(t.Context(), []byte(shared), YAML); err != nil || string(got) != plain {
		t.Errorf("as the second recipient, got %q, %v", got, err)
	}
	if _, err := Decrypt(t.Context(), []byte(seal(t, other)), YAML); !errors.Is(err, ErrNoKey) {
		t.Errorf("as a stranger, got %v", err)
	}
}

func TestAnotherFailureGivesItsReasonOnOneLine(t *testing.T) {
	newKey(t)
	_, err := Decrypt(t.Context(), []byte(plain), YAML)
	if err == nil || !strings.Contains(err.Error(), "metadata not found") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q", err)
	}
}

func TestAMissingProgramAndMissingKeysAreToldApart(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := Decrypt(t.Context(), []byte(plain), YAML); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("without the program, got %v", err)
	}
	if _, err := Encrypt(t.Context(), []byte(plain), Keys{}); err == nil || !strings.Contains(err.Error(), "key groups") {
		t.Errorf("without keys, got %v", err)
	}
}
