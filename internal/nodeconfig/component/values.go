package component

import (
	"crypto/tls"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/talward/talward/internal/base/suggest"
)

// mismatch returns what a value of one of the tables' types should have been, or "".
func mismatch(valueType, value string) (want string) {
	var err error
	switch valueType {
	case "bool":
		want = "true or false"
		_, err = strconv.ParseBool(value)
	case "int", "int32":
		want = "a whole number, without a unit"
		_, err = strconv.ParseInt(value, 0, bitsOf(valueType))
	case "uint", "uint32":
		want = "a whole number from 0 up, without a unit"
		_, err = strconv.ParseUint(value, 0, bitsOf(valueType))
	case "float":
		want = "a number"
		_, err = strconv.ParseFloat(value, 64)
	case "duration":
		want = "a duration with its unit, such as 30s, 10m or 48h"
		_, err = time.ParseDuration(value)
	case "quantity":
		want = "a quantity such as 64Ki"
		_, err = resource.ParseQuantity(value)
	case "ports":
		want = "a range of ports such as 30000-32767"
		_, err = utilnet.ParsePortRange(value)
	case "ip":
		if value != "" && net.ParseIP(strings.TrimSpace(value)) == nil {
			return "one IP address, without a port"
		}
	case "urls":
		if value != "" && slices.ContainsFunc(strings.Split(value, ","), notAnEtcdURL) {
			return "URLs with a port and no path, such as http://0.0.0.0:2381"
		}
	}
	if err == nil {
		return ""
	}
	return want
}

func bitsOf(valueType string) int {
	if strings.HasSuffix(valueType, "32") {
		return 32
	}
	return 64
}

func notAnEtcdURL(text string) bool {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return true
	}
	web := u.Scheme == "http" || u.Scheme == "https"
	return !web && u.Scheme != "unix" && u.Scheme != "unixs" || web && (u.Port() == "" || u.Path != "")
}

var (
	etcdTLS = []string{"", "TLS1.2", "TLS1.3"}
	// etcdChoices and kubernetesChoices hold the flags that take one of a few words.
	etcdChoices = map[string][]string{
		"auto-compaction-mode":  {"periodic", "revision"},
		"initial-cluster-state": {"new", "existing"},
		"log-format":            {"", "json", "console"},
		"log-level":             {"", "debug", "info", "warn", "error", "dpanic", "panic", "fatal"},
		"logger":                {"zap"},
		"tls-max-version":       etcdTLS,
		"tls-min-version":       etcdTLS,
	}
	kubernetesChoices = map[string][]string{
		"audit-log-format":           {"legacy", "json"},
		"audit-log-mode":             {"batch", "blocking", "blocking-strict"},
		"audit-webhook-mode":         {"batch", "blocking", "blocking-strict"},
		"endpoint-reconciler-type":   {"", "lease", "master-count", "none"},
		"leader-elect-resource-lock": {"leases"},
		"logging-format":             {"text", "json"},
		"storage-backend":            {"", "etcd3"},
		"storage-media-type":         {"application/json", "application/yaml", "application/vnd.kubernetes.protobuf"},
		"tls-min-version":            {"", "VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"},
	}
)

func (j *judge) checkChoices() {
	choices := kubernetesChoices
	if j.Program == Etcd {
		choices = etcdChoices
	}
	for _, flag := range j.sorted() {
		value := j.text(flag)
		if flag == "log-level" {
			value = strings.ToLower(value)
		}
		switch allowed := choices[flag]; {
		case flag == "audit-webhook-mode" && j.text("audit-webhook-config-file") == "":
		case allowed != nil && !slices.Contains(allowed, value):
			j.refuse(flag, "choose one of "+strings.TrimPrefix(strings.Join(allowed, ", "), ", "), "the flag %s cannot be %q", flag, value)
		case flag == "cipher-suites" || flag == "tls-cipher-suites":
			j.checkCiphers(flag)
		case (flag == "help" || flag == "version") && value != "false", flag == "write-config-to" && value != "":
			j.refuse(flag, "take it out", "with the flag %s it writes a text and exits", flag)
		}
	}
}

func (j *judge) checkCiphers(flag string) {
	known := []string{"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		known = append(known, suite.Name)
	}
	for _, name := range j.items(flag) {
		if !slices.Contains(known, name) {
			j.refuse(flag, suggest.Respell(name, known), "it has no cipher suite %s", name)
		}
	}
}

// readsAtStart lists the flags that name a file without which a Kubernetes program exits.
var readsAtStart = []string{
	"admission-control-config-file", "audit-policy-file", "audit-webhook-config-file", "authentication-config",
	"authentication-token-webhook-config-file", "authorization-policy-file", "authorization-webhook-config-file", "client-ca-file",
	"egress-selector-config-file", "kubelet-certificate-authority", "oidc-ca-file", "requestheader-client-ca-file",
	"tls-cert-file", "tls-private-key-file", "token-auth-file", "tracing-config-file",
}

// checkFiles finds a file that is at best on the node, where the container does not see it.
func (j *judge) checkFiles() {
	if j.Program == Etcd {
		if j.text("config-file") != "" {
			j.refuse("config-file", "take it out, and give its settings as flags",
				"the flag config-file names a file that its container does not have")
		}
		return
	}
	// Talos mounts its own files under /system, and the image has the public CAs.
	visible := append([]string{"/system", "/etc/ssl"}, j.Mounts...)
	for _, flag := range readsAtStart {
		file := j.text(flag)
		if file != "" && !slices.ContainsFunc(visible, func(mount string) bool { return Under(file, mount) }) {
			j.refuse(flag, "mount its folder with extraVolumes", "the flag %s names %s, which is not mounted in its container", flag, file)
		}
	}
}

// Under reports whether a path is a folder or lies in it.
func Under(file, folder string) bool {
	return strings.HasPrefix(path.Join("/", file)+"/", strings.TrimSuffix(path.Join("/", folder), "/")+"/")
}
