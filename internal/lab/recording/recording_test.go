package recording

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/talward/talward/internal/lab/pki"
	"github.com/talward/talward/internal/lab/testenv"
)

func check[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// saved returns the files that a recording is saved as.
func saved(t *testing.T, r *Recording) map[string]string {
	t.Helper()
	dir := t.TempDir()
	if err := r.Save(dir); err != nil {
		t.Fatal(err)
	}
	return texts(t, dir)
}

func texts(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, entry := range check(os.ReadDir(dir))(t) {
		files[entry.Name()] = string(check(os.ReadFile(filepath.Join(dir, entry.Name())))(t))
	}
	return files
}

// replayed serves a recording and records that.
func replayed(t *testing.T, r *Recording, body string) *Recording {
	t.Helper()
	address, ca := testenv.Subnet(t)+"1", check(pki.Throwaway())(t)
	t.Cleanup(check(r.Serve(t.Context(), address, Secrets{CA: ca, Config: []byte(body)}))(t))
	var config *clientconfig.Config
	if r.Stage() != runtime.MachineStageMaintenance {
		admin, encode := check(ca.Issue(pki.Subject{Group: "os:admin"}))(t), base64.StdEncoding.EncodeToString
		config = &clientconfig.Config{Context: "test", Contexts: map[string]*clientconfig.Context{
			"test": {CA: encode(ca.Certificate), Crt: encode(admin.Certificate), Key: encode(admin.Key)},
		}}
	}
	return check(Record(t.Context(), address, config))(t)
}

func TestAFolderIsSavedAsItWasLoaded(t *testing.T) {
	for _, entry := range check(os.ReadDir("testdata"))(t) {
		if !entry.IsDir() || entry.Name() == "boots" {
			continue
		}
		dir := filepath.Join("testdata", entry.Name())
		again := saved(t, check(Load(dir))(t))
		for name, text := range texts(t, dir) {
			if again[name] != text {
				t.Errorf("%s/%s became:\n%s", dir, name, again[name])
			}
		}
	}
}

func TestEveryTypeCanBeSavedAndLoaded(t *testing.T) {
	r := blank()
	for _, p := range probes {
		if p.form == asResources && !p.secret {
			item := reflect.New(reflect.TypeOf(p.kind).Elem()).Interface().(resource.Resource)
			*item.Metadata() = resource.NewMetadata("any", p.kind.ResourceDefinition().Type, "any", resource.VersionUndefined)
			r.Resources[p.key] = []resource.Resource{item}
		}
	}
	// A zero spec stands in only for the types of which no real one is recorded.
	for key, items := range check(Load(filepath.Join("testdata", ControlPlane)))(t).Resources {
		if len(items) > 0 {
			r.Resources[key] = items
		}
	}
	dir := t.TempDir()
	must(t, r.Save(dir))
	same(t, "the files", saved(t, check(Load(dir))(t)), texts(t, dir))
}

func TestAServedRecordingGivesItsAnswersAndNoOthers(t *testing.T) {
	for _, state := range []string{Maintenance, ControlPlane, Worker} {
		original := check(LoadState("testdata", state))(t)
		delete(original.Resources, "bootedentries")
		delete(original.Files, "/proc/uptime")
		delete(original.Refusals, "Read /proc/uptime")
		again := replayed(t, original, "a body")
		for _, name := range []string{"List " + runtime.BootedEntryType, "Read /proc/uptime"} {
			if got := again.Refusals[name]; got.Code != codes.Internal || !strings.Contains(got.Message, Unrecorded) {
				t.Errorf("%s: %s gave %+v", state, name, got)
			}
		}
		for name, refused := range again.Refusals {
			if strings.Contains(refused.Message, Unrecorded) {
				delete(again.Refusals, name)
			}
		}
		got := saved(t, again)
		for name, text := range saved(t, original) {
			// Manifests have no specs to serve.
			if got[name] != text && (name != "manifests-metadata-only.yaml" || state != ControlPlane) {
				t.Errorf("%s/%s became:\n%s", state, name, got[name])
			}
		}
	}
}

func TestNoSecretIsRecorded(t *testing.T) {
	const secret = "hunter2"
	r := check(LoadState("testdata", Worker))(t)
	encryption := runtime.NewMetaKey(runtime.NamespaceName, runtime.MetaKeyTagToID(meta.StateEncryptionConfig))
	upgrade := runtime.NewMetaKey(runtime.NamespaceName, runtime.MetaKeyTagToID(meta.Upgrade))
	encryption.TypedSpec().Value, upgrade.TypedSpec().Value = secret, "Talos-v1.13.8.efi"
	r.Resources["metakeys"] = []resource.Resource{upgrade, encryption}
	All[*runtime.KernelCmdline](r)[0].TypedSpec().Cmdline += " siderolink.api=https://omni.test?jointoken=" + secret +
		" talos.config.inline=" + secret
	r.Replies["Events"] = []proto.Message{
		&machineapi.Event{Data: check(anypb.New(&machineapi.ConfigLoadErrorEvent{Error: secret}))(t)},
		&machineapi.Event{Data: check(anypb.New(&machineapi.SequenceEvent{Sequence: "boot"}))(t)},
	}
	const header = "\x07\x00\x00\x00\x01\x00\x00\x00\xf4\x00"
	own, other := "Boot0001-8be4df61", "Boot0002-8be4df61"
	r.Folders[efiVariables] = []string{".", own, other}
	r.Files[efiVariables+"/"+own] = header + talosEntry + "\x00\x00\x00\xff\xfe"
	r.Files[efiVariables+"/"+other] = header + "H\x00\x00\x00http://boot.test/" + secret
	r.Files["/sys/firmware/fdt"] = "\xd0\x0d talos.config=" + secret + "\x00linux,booted-from-kexec\x00"
	delete(r.Refusals, "Read /sys/firmware/fdt")
	dir := t.TempDir()
	must(t, replayed(t, r, "machine: {token: "+secret+"}").Save(dir))
	loaded := check(Load(dir))(t)
	same(t, "Talos's boot entry", loaded.Files[efiVariables+"/"+own], r.Files[efiVariables+"/"+own])
	same(t, "another boot entry", loaded.Files[efiVariables+"/"+other], header+"H\x00\x00\x00")
	same(t, "the device tree", loaded.Files["/sys/firmware/fdt"], "\xd0\x0d talos.config=MASKED\x00linux,booted-from-kexec\x00")
	files := texts(t, dir)
	for name, text := range files {
		if strings.Contains(text, secret) {
			t.Errorf("%s has the secret:\n%s", name, text)
		}
	}
	for name, public := range map[string]string{
		"metakeys.yaml": "Talos-v1.13.8.efi", "kernelcmdlines.yaml": "talos.platform=metal",
		"machineconfigs-metadata-only.yaml": "id: v1alpha1", "call-Events.json": `"boot"`,
	} {
		if !strings.Contains(files[name], public) {
			t.Errorf("%s lacks %s:\n%s", name, public, files[name])
		}
	}
}

func TestNothingIsAskedThatCouldSucceed(t *testing.T) {
	waiting := check(LoadState("testdata", ControlPlane))(t)
	waiting.Folders[constants.EtcdDataPath] = []string{"."}
	delete(waiting.Replies, "EtcdMemberList")
	for name, test := range map[string]struct {
		machine *Recording
		spared  []string
	}{
		"before the bootstrap": {waiting, []string{"Bootstrap", "EtcdForfeitLeadership", "EtcdRemoveMemberByID of an unknown member"}},
		"one of two members":   {check(LoadState("testdata", ControlPlaneSecond))(t), []string{"EtcdForfeitLeadership"}},
		"during the install":   {check(LoadState("testdata", Installing))(t), []string{"Bootstrap", "Lifecycle.Upgrade without an image"}},
	} {
		again := replayed(t, test.machine, "a body")
		for _, spared := range test.spared {
			if _, asked := again.Refusals[spared]; asked {
				t.Errorf("%s: %s was asked", name, spared)
			}
		}
	}
}

func TestAMachineThatIsNotThereIsAnError(t *testing.T) {
	if _, err := Record(t.Context(), testenv.Subnet(t)+"1", nil); err == nil {
		t.Error("nothing listens, and yet there is a recording")
	}
}
