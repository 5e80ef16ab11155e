package component

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/nodeconfig/featuregate"
)

// asEtcd makes the test's program act as etcd.
const asEtcd = "TALWARD_TEST_AS_ETCD"

func TestMain(m *testing.M) {
	if os.Getenv(asEtcd) != "" {
		etcdmain.Main(os.Args)
		return
	}
	os.Exit(m.Run())
}

// oracle is a real program: the Kubernetes on PATH, or the etcd of go.mod.
type oracle struct {
	program Program
	release int
}

func eachOracle(t *testing.T, test func(*testing.T, oracle)) {
	t.Helper()
	for _, program := range Programs {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			if program != Etcd {
				testenv.Require(t, string(program))
			}
			o := oracle{program: program}
			match := regexp.MustCompile(`\d\.(\d+)\.\d+`).FindStringSubmatch(o.output(t, "--version"))
			if match == nil {
				t.Fatal("it tells no version")
			}
			o.release, _ = strconv.Atoi(match[1])
			test(t, o)
		})
	}
}

func (o oracle) command(ctx context.Context, args ...string) *exec.Cmd {
	if o.program != Etcd {
		return exec.CommandContext(ctx, string(o.program), args...)
	}
	command := exec.CommandContext(ctx, os.Args[0], args...)
	command.Env = append(os.Environ(), asEtcd+"=1")
	return command
}

func (o oracle) output(t *testing.T, args ...string) string {
	t.Helper()
	out, _ := o.command(t.Context(), args...).CombinedOutput()
	return string(out)
}

// started is what a program logs once it has read all its flags and the files that they name.
var started = regexp.MustCompile(`(?i)ready to serve client requests|mutating admission controller|attempting to acquire leader lease`)

// starts runs the program until it is under way or exits.
func (o oracle) starts(t *testing.T, args []string) (_ bool, log string) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	command := o.command(ctx, args...)
	stderr, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { stop(); _ = command.Wait() }()
	var lines strings.Builder
	for scanner := bufio.NewScanner(stderr); scanner.Scan(); {
		if lines.WriteString(scanner.Text() + "\n"); started.Match(scanner.Bytes()) {
			return true, lines.String()
		}
	}
	return false, lines.String()
}

// talosFlags returns those of Talos 1.13's flags on which a verdict depends, and
// flags that keep the program on an address of its own.
func (o oracle) talosFlags(t *testing.T, dir, address string) []string {
	t.Helper()
	if o.program == Etcd {
		peer, client := "http://"+address+":2380", "http://"+address+":2379"
		return []string{
			"--data-dir=" + t.TempDir(), "--unsafe-no-fsync",
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
			"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
			"--experimental-initial-corrupt-check=true", "--experimental-watch-progress-notify-interval=5s",
			"--experimental-compact-hash-check-enabled=true",
		}
	}
	flags := []string{"--bind-address=" + address, "--tls-cert-file=" + dir + "/tls.crt", "--tls-private-key-file=" + dir + "/tls.key"}
	switch o.program {
	case APIServer:
		return append(flags, "--etcd-servers=http://"+address+":2379", "--advertise-address=192.0.2.1",
			"--service-cluster-ip-range=10.96.0.0/12", "--anonymous-auth=false",
			"--service-account-issuer=https://"+address, "--service-account-key-file="+dir+"/sa.key",
			"--service-account-signing-key-file="+dir+"/sa.key",
			"--enable-admission-plugins=NodeRestriction", "--authorization-mode=Node,RBAC", "--audit-log-path="+dir+"/audit.log")
	case Scheduler:
		return append(flags, "--config="+dir+"/scheduler.yaml")
	default:
		return append(flags, "--kubeconfig="+dir+"/kubeconfig")
	}
}

// surroundings returns the files that the programs and the cases name. Nothing listens at the address.
func surroundings(t *testing.T, dir, address string) map[string]string {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(address, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	signer, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	signerText, err := keyutil.MarshalPrivateKeyToPEM(signer)
	if err != nil {
		t.Fatal(err)
	}
	const authentication = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\njwt: []\n"
	return map[string]string{
		"tls.crt": string(certificate), "tls.key": string(key), "sa.key": string(signerText),
		"jwt.yaml": authentication, "anonymous.yaml": authentication + "anonymous: {enabled: true}\n",
		"kubeconfig": fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], "+
			"clusters: [{name: c, cluster: {server: 'http://%s:1'}}]}", address),
		"scheduler.yaml": fmt.Sprintf("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+
			"delayCacheUntilActive: true\nclientConnection: {kubeconfig: %q}\n",
			filepath.Join(dir, "kubeconfig")),
	}
}

func TestTalwardAgreesWithTheRealPrograms(t *testing.T) {
	eachOracle(t, func(t *testing.T, o oracle) {
		dir, address := t.TempDir(), testenv.Subnet(t)+"1"
		files, mounted := surroundings(t, dir, address), map[string]string{}
		testenv.WriteFiles(t, dir, files)
		for name, text := range files {
			mounted[filepath.Join(dir, name)] = text
		}
		cases, err := os.ReadFile("testdata/" + string(o.program) + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		verdicts := map[bool]int{}
		for line := range strings.Lines(strings.NewReplacer("ADDRESS", address, "MOUNT", dir).Replace(string(cases))) {
			if line[0] == '#' {
				continue
			}
			problems := Check(Settings{
				Program: o.program, Release: o.release, Talos: 13, Flags: flagsOf(line), Mounts: []string{dir}, Files: mounted,
			})
			starts, log := o.starts(t, append(o.talosFlags(t, dir, address), strings.Fields(line)...))
			if verdicts[starts]++; starts != (problems == nil) {
				t.Errorf("%stalward says %v, and the program:\n%.1500s", line, problems, log)
			}
		}
		if t.Logf("%s: %d taken, %d refused", o.program.release(o.release), verdicts[true], verdicts[false]); verdicts[true] == 0 {
			t.Error("it never started")
		}
	})
}

func flagsOf(line string) map[string][]string {
	flags := map[string][]string{}
	for word := range strings.FieldsSeq(line) {
		name, value, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		flags[name] = append(flags[name], value)
	}
	return flags
}

// samples holds a good value of each of the tables' types. That of text is one
// that no other type takes.
var samples = map[string]string{
	"bool": "false", "int": "-5000000000", "int32": "-1", "uint": "5000000000", "uint32": "1",
	"float": "0.5", "duration": "1s", "quantity": "1Ki",
	"ports": "1-2", "ip": "127.0.0.1", "urls": "http://127.0.0.1:1", "cidrs": "127.0.0.0/8", "text": "x",
}

// parsedText holds a good value of each flag that parses its text at once.
var parsedText = map[string]string{
	"allow-metric-labels": "a=b", "cors": "*", "tls-sni-cert-key": "a,b",
	"discovery-fallback": "exit", "feature-gates": "AllBeta=true", "initial-cluster-state": "new",
	"oidc-required-claim": "a=b", "v2-deprecation": "write-only", "version": "false", "vmodule": "a=1",
}

var (
	flagInHelp   = regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--([\w-]+)`)
	gateInHelp   = regexp.MustCompile(`([A-Z]\w+)=true\|false`)
	pluginInHelp = regexp.MustCompile(`Comma-delimited list of admission plugins: ([\w, ]+)`)
)

// With another Kubernetes on PATH, this says which lines that release needs in the tables.
func TestTheTablesHaveWhatTheRealProgramsHave(t *testing.T) {
	eachOracle(t, func(t *testing.T, o oracle) {
		table, help := tables()[o.program], o.output(t, "--help")
		flags := table[flagSection]
		listed := func(what string, pattern *regexp.Regexp, known []string) {
			for _, match := range pattern.FindAllStringSubmatch(help, -1) {
				for name := range strings.SplitSeq(match[1], ", ") {
					if !slices.Contains(known, name) {
						t.Errorf("the table lacks the %s %s", what, name)
					}
				}
			}
		}
		listed("admission plugin", pluginInHelp, table[pluginSection].names(o.release))
		if o.program == Etcd {
			listed("gate", gateInHelp, table[etcdGateSection].names(o.release))
		} else {
			listed("gate", gateInHelp, featuregate.Names(version.Minor(o.release)))
			// etcd's help is written by hand, and names flags that it does not have.
			listed("flag", flagInHelp, flags.names(o.release))
		}

		// A program parses its flags in order, so it names the last only if it took all others.
		var all []string
		for _, name := range flags.names(o.release) {
			value, parsed := parsedText[name]
			if !parsed || flags[name].valueType != "text" {
				value = samples[flags[name].valueType]
			}
			all = append(all, "--"+name+"="+value)
		}
		if out := o.output(t, append(all, "--no-such-flag")...); !strings.Contains(out, "no-such-flag") {
			t.Errorf("it refuses a flag of the table, or its type: %s", regexp.MustCompile(`(?m)^(Error|invalid|flag).*`).FindString(out))
		}
		for name, e := range flags {
			if !e.in(o.release) &&
				!regexp.MustCompile(`(unknown flag|not defined): --?`+name).MatchString(o.output(t, "--"+name+"=x", "--no-such-flag")) {
				t.Errorf("it has the flag %s, unlike the table", name)
			}
		}
	})
}
