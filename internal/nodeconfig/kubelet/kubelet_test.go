package kubelet

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/nodeconfig/featuregate"
)

// parse reads a case: YAML for the config, and after it any flags.
func parse(t *testing.T, text string, kubernetes version.Minor) Settings {
	t.Helper()
	parts := strings.Split(" "+text, " --")
	settings := Settings{Talos: 12, Kubernetes: kubernetes, Flags: map[string][]string{}}
	if err := yaml.Unmarshal([]byte("{"+parts[0]+"}"), &settings.Config); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	for _, flag := range parts[1:] {
		name, value, _ := strings.Cut(flag, "=")
		settings.Flags[name] = []string{value}
	}
	return settings
}

func refused(problems []Problem) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Severity == finding.Error })
}

func realKubelet(t *testing.T) version.Minor {
	t.Helper()
	testenv.Require(t, "kubelet")
	out, err := exec.CommandContext(t.Context(), "kubelet", "--version").Output()
	if err != nil {
		t.Fatal(err)
	}
	release, err := version.Parse(strings.Fields(string(out))[1])
	if err != nil {
		t.Fatal(err)
	}
	return release.Minor
}

// The kubelet validates its config and flags first. A lock flag without a lock
// file then stops it, before it touches the machine or the network.
func TestTalwardAgreesWithTheRealKubelet(t *testing.T) {
	kubernetes, dir := realKubelet(t), t.TempDir()
	cases, err := os.ReadFile("testdata/oracle.txt")
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[bool]int{}
	for line := range strings.Lines(string(cases)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		settings := parse(t, line, kubernetes)
		// What Talos fills in, where the kubelet's verdict depends on it.
		file := map[string]any{
			"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "serializeImagePulls": false,
			"shutdownGracePeriod": "30s", "shutdownGracePeriodCriticalPods": "10s", "logging": map[string]any{"format": "json"},
		}
		maps.Copy(file, settings.Config)
		text, _ := yaml.Marshal(file)
		testenv.WriteFiles(t, dir, map[string]string{"kubelet.yaml": string(text)})
		args := []string{"--config", filepath.Join(dir, "kubelet.yaml"), "--cert-dir", dir, "--root-dir", dir, "--exit-on-lock-contention"}
		for flag, values := range settings.Flags {
			args = append(args, "--"+flag+"="+values[0])
		}
		out, _ := exec.CommandContext(t.Context(), "kubelet", args...).CombinedOutput()
		rejects := !strings.Contains(string(out), "no lock file specified")
		verdicts[rejects]++
		if problems := Check(settings); refused(problems) != rejects {
			t.Errorf("%s\ntalward: %v\nthe kubelet: %s", line, problems, out[max(0, len(out)-400):])
		}
	}
	t.Logf("the kubelet takes %d cases and rejects %d", verdicts[false], verdicts[true])
	if verdicts[false] < 40 || verdicts[true] < 40 {
		t.Error("the cases are too one-sided to tell anything")
	}
}

func TestEveryFlagAndGateOfTheRealKubeletIsKnown(t *testing.T) {
	kubernetes := realKubelet(t)
	help, err := exec.CommandContext(t.Context(), "kubelet", "--help").Output()
	if err != nil {
		t.Fatal(err)
	}
	flags := regexp.MustCompile(`(?m)^ +(?:-\w, )?--([a-z0-9-]+)`).FindAllStringSubmatch(string(help), -1)
	for _, flag := range flags {
		if _, known := flagKeys[flag[1]]; !known && !slices.Contains(append([]string{"help", "version"}, talosFlags...), flag[1]) {
			t.Errorf("the flag %s is unknown", flag[1])
		}
	}
	gates := regexp.MustCompile(`(?m)^ +(\w+)=true\|false`).FindAllStringSubmatch(string(help), -1)
	for _, gate := range gates {
		if !slices.Contains(featuregate.Names(kubernetes), gate[1]) {
			t.Errorf("the gate %s is unknown", gate[1])
		}
	}
	if len(flags) < 100 || len(gates) < 100 {
		t.Errorf("the help shows only %d flags and %d gates", len(flags), len(gates))
	}
	for flag, key := range flagKeys {
		if _, ok := configFields[key]; key != "" && !ok {
			t.Errorf("%s overrides %s, which the config does not have", flag, key)
		}
	}
}

// These fail in Talos, or later in the kubelet's start than it can be run here.
func TestProblemsHaveAPlaceAndAFix(t *testing.T) {
	for text, want := range map[string]string{
		"cpuManagerPolcy: static":            "error cpuManagerPolcy: write cpuManagerPolicy",
		"logging: {formt: text}":             "error logging.formt: write format",
		"registerWithTaints: [{kye: a}]":     "error registerWithTaints.0.kye",
		"registerWithTaints: [{key: a}]":     "error registerWithTaints.0: add effect",
		"maxPods: many":                      "error maxPods: write it as a whole number",
		"systemReserved: {cpu: 1}":           "error systemReserved: write it as a mapping, each value as text",
		"memoryReservationPolicy: None":      "error memoryReservationPolicy: take it out until",
		"--cert-dir=/var/certs":              "error --cert-dir",
		"--max-pod=1":                        "error --max-pod: write max-pods",
		"--node-ip=10.0.0.0/8":               "error --node-ip",
		"--max-pods=-1":                      "error --max-pods: choose 0 or more",
		"cpuManagerPolicy: Static":           "error cpuManagerPolicy: choose one of none, static",
		"kubeReserved: {gpu: '1'}":           "error kubeReserved.gpu",
		"kubeReserved: {memory: 1GB}":        "error kubeReserved.memory",
		"evictionHard: {memory.free: 1Gi}":   "error evictionHard.memory.free",
		"evictionHard: {pid.available: '0'}": "error evictionHard.pid.available",
		"evictionSoft: {pid.available: 5%}":  "error evictionSoft.pid.available: add evictionSoftGracePeriod",
		"allowedUnsafeSysctls: [vm.*]":       "error allowedUnsafeSysctls.0",
		"memoryManagerPolicy: Static":        "error memoryManagerPolicy: set reservedMemory: [{numaNode: 0, limits: {memory: 484Mi}}]",
		"healthzPort: 0":                     "warning healthzPort",
		"systemReserved: {cpu: '1'}":         "warning systemReserved",
		"maxPods: 200 --max-pods=100":        "warning --max-pods",
		"--cpu-manager-policy=static":        "warning --cpu-manager-policy",

		"systemReserved: {cpu: '1', memory: 1Gi}":                           "note systemReserved",
		"cpuManagerPolicy: static, systemReserved: {cpu: '0', memory: 1Gi}": "error cpuManagerPolicy: set reservedSystemCPUs",
		"cpuManagerPolicyOptions: {full-pcpus-only: 'true'}":                "error cpuManagerPolicyOptions",
		"cpuManagerPolicy: static, cpuManagerPolicyOptions: {align-by-socket: 'true'}": "error cpuManagerPolicyOptions.align-by-socket: " +
			"set featureGates",
		"registerWithTaints: [{key: a, effect: NoExecute}, {key: a, effect: NoExecute}]": "error registerWithTaints.1",

		"maxPods: 200 --max-pods=200": "",
		"cpuManagerPolicy: static, cpuManagerPolicyOptions: {full-pcpus-only: 'true'}":           "",
		"memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: 484Mi}}]":  "",
		"evictionSoft: {memory.available: 5%}, evictionSoftGracePeriod: {memory.available: 90s}": "",
		"--eviction-hard=memory.available<1Gi,nodefs.available<10%":                              "",
	} {
		var got []string
		for _, p := range Check(parse(t, text, 34)) {
			place := strings.Join(p.Path, ".")
			if p.Flag != "" {
				place = "--" + p.Flag
			}
			got = append(got, string(p.Severity)+" "+place+": "+p.Fix)
		}
		if want == "" && got != nil || want != "" && !slices.ContainsFunc(got, func(line string) bool { return strings.HasPrefix(line, want) }) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestGatesAndFlagsFollowTheKubernetesVersion(t *testing.T) {
	for _, c := range []struct {
		text            string
		takes, rejected version.Minor
	}{
		{"featureGates: {UserNamespacesPodSecurityStandards: true}", 34, 35},
		{"featureGates: {NodeSwap: false}", 33, 34},
		{"crashLoopBackOff: {maxContainerRestartPeriod: 60s}", 35, 34},
		{"featureGates: {UserNamespacesSupport: false}", 34, 35},
		{"--cloud-config=/var/a", 33, 34},
	} {
		if refused(Check(parse(t, c.text, c.takes))) || !refused(Check(parse(t, c.text, c.rejected))) {
			t.Errorf("%s should pass on %s and fail on %s", c.text, c.takes, c.rejected)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]", "reserved-memory", "0:memory=1Gi;1:memory=2Gi")
	f.Add("featureGates: {A: true}\nlogging: {flushFrequency: 1s}", "register-with-taints", "a=b:NoSchedule")
	f.Fuzz(func(t *testing.T, config, flag, value string) {
		settings := Settings{Talos: 13, Kubernetes: 34, Flags: map[string][]string{flag: {value}}}
		if yaml.Unmarshal([]byte(config), &settings.Config) != nil {
			return
		}
		for _, p := range Check(settings) {
			if p.Message == "" || p.Fix == "" {
				t.Errorf("a problem lacks its message or fix: %+v", p)
			}
		}
	})
}
