// Package controlplane runs the real kube-apiserver, controller manager and
// scheduler for the lab. One set stands in for those of every control plane.
package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/pki"
)

// Programs are those that the lab needs.
var Programs = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// Find returns a program from PATH, or from beside the running executable.
func Find(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH; make tools gets it", name)
}

// Config is what Talos takes from a control plane's machine config.
type Config struct {
	// Dir holds keys and logs.
	Dir string
	// Address is the host and port that the API server itself listens on, and Etcd those of etcd.
	Address, Etcd string
	Endpoint      string
	// Hosts go in the serving certificate.
	Hosts             []string
	CA, EtcdCA        pki.Pair
	ServiceAccountKey []byte
	BootstrapToken    string
	// NodeGrace is how long a kubelet may be silent.
	NodeGrace time.Duration
	// Bare runs the API server alone, for a cluster without nodes.
	Bare bool
}

// Admin returns a client config with the rights that Talos has on a control plane.
func Admin(address string, ca pki.Pair) (*rest.Config, error) {
	client, err := ca.Issue(pki.Subject{Name: "talos:admin", Group: "system:masters"})
	return &rest.Config{
		Host: "https://" + address, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: ca.Certificate, CertData: client.Certificate, KeyData: client.Key},
	}, err
}

// Kubeconfig returns a client config as a file.
func Kubeconfig(name string, config *rest.Config) ([]byte, error) {
	user := "admin@" + name
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{user: {Cluster: name, AuthInfo: user, Namespace: "default"}},
		CurrentContext: user,
	})
}

// Run runs the three programs until the context ends or one of them does. It calls
// ready once the API server serves and kubelets can join.
func Run(ctx context.Context, c Config, ready func()) error {
	admin, err := Admin(c.Address, c.CA)
	if err != nil {
		return err
	}
	if err := c.writeFiles(admin); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	start := func(name string, args ...string) {
		running.Go(func() { stop(c.run(ctx, name, args)) })
	}
	file := func(name string) string { return filepath.Join(c.Dir, name) }
	host, port, _ := net.SplitHostPort(c.Address)
	start("kube-apiserver",
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--etcd-servers=https://"+c.Etcd, "--etcd-cafile="+file("etcd-ca.crt"),
		"--etcd-certfile="+file("etcd.crt"), "--etcd-keyfile="+file("etcd.key"),
		"--tls-cert-file="+file(serverFile), "--tls-private-key-file="+file(serverFile), "--client-ca-file="+file("ca.crt"),
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--enable-bootstrap-token-auth", "--anonymous-auth=false",
		"--service-account-issuer="+c.Endpoint,
		"--service-account-key-file="+file("sa.key"), "--service-account-signing-key-file="+file("sa.key"),
		"--service-cluster-ip-range=10.96.0.0/12", "--allow-privileged", "--profiling=false")

	err = wait.Until(ctx, 3*time.Minute, nil, func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		err := client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		if err == nil && !c.Bare {
			err = c.createManifests(ctx, client)
		}
		if err != nil {
			return "kube-apiserver: " + err.Error(), nil
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	if c.Bare {
		ready()
		<-ctx.Done()
		return context.Cause(ctx)
	}
	common := []string{
		"--kubeconfig=" + file("kubeconfig"), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400",
	}
	start("kube-scheduler", common...)
	start("kube-controller-manager", append(common,
		"--cluster-signing-cert-file="+file("ca.crt"), "--cluster-signing-key-file="+file("ca.key"), "--root-ca-file="+file("ca.crt"),
		"--service-account-private-key-file="+file("sa.key"), "--node-monitor-period=1s", "--node-monitor-grace-period="+c.NodeGrace.String(),
		// It would make the machine's plugin folder.
		"--flex-volume-plugin-dir="+file("volume-plugins"))...)
	ready()
	<-ctx.Done()
	return context.Cause(ctx)
}

const serverFile = "server.pem"

// WriteCertificate issues the serving certificate. A running API server picks it up.
func (c Config) WriteCertificate() error {
	server, err := c.CA.Issue(pki.Subject{Name: "kube-apiserver", Hosts: c.Hosts})
	if err != nil {
		return err
	}
	return server.Save(filepath.Join(c.Dir, serverFile))
}

func (c Config) writeFiles(admin *rest.Config) error {
	etcd, etcdErr := c.EtcdCA.Issue(pki.Subject{Name: "kube-apiserver"})
	kubeconfig, err := Kubeconfig("lab", admin)
	if err = errors.Join(err, etcdErr, os.MkdirAll(c.Dir, 0o700), c.WriteCertificate()); err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		"ca.crt": c.CA.Certificate, "ca.key": c.CA.Key, "sa.key": c.ServiceAccountKey,
		"etcd-ca.crt": c.EtcdCA.Certificate, "etcd.crt": etcd.Certificate, "etcd.key": etcd.Key, "kubeconfig": kubeconfig,
	} {
		if err := os.WriteFile(filepath.Join(c.Dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) run(ctx context.Context, name string, args []string) error {
	path, err := Find(name)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(c.Dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.CommandContext(ctx, path, args...)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, dieWithParent()
	// To the kernel, the parent is the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ended := errors.Join(command.Run(), ctx.Err())
	logged, _ := os.ReadFile(log.Name())
	logged = bytes.TrimSpace(logged)
	return fmt.Errorf("%s ended with %q, see %s: %w", name, logged[bytes.LastIndexByte(logged, '\n')+1:], log.Name(), ended)
}

// AddToken is what a control plane does once its config has another bootstrap token. The old one stays valid.
func (c Config) AddToken(ctx context.Context, token string) error {
	admin, err := Admin(c.Address, c.CA)
	if err != nil {
		return err
	}
	admin.Timeout, c.BootstrapToken = 5*time.Second, token
	return c.createManifests(ctx, kubernetes.NewForConfigOrDie(admin))
}

// createManifests makes what Talos's bootstrap manifests make for kubelets to
// join. Like Talos, it only creates what is missing.
func (c Config) createManifests(ctx context.Context, client kubernetes.Interface) error {
	const joiners = "system:bootstrappers:nodes"
	asTalos := metav1.CreateOptions{FieldManager: "talos"}
	id, secret, _ := strings.Cut(c.BootstrapToken, ".")
	_, err := client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + id},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": secret, "usage-bootstrap-authentication": "true", "auth-extra-groups": joiners,
		},
	}, asTalos)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	for name, role := range map[string]string{
		"system-bootstrap-node-bootstrapper":       "system:node-bootstrapper",
		"system-bootstrap-approve-node-client-csr": "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
	} {
		subjects := []rbacv1.Subject{{Kind: rbacv1.GroupKind, APIGroup: rbacv1.GroupName, Name: joiners}}
		if role == "system:node-bootstrapper" {
			subjects = append(subjects, rbacv1.Subject{Kind: rbacv1.GroupKind, APIGroup: rbacv1.GroupName, Name: "system:nodes"})
		}
		_, err := client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Subjects:   subjects,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", APIGroup: rbacv1.GroupName, Name: role},
		}, asTalos)
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}
