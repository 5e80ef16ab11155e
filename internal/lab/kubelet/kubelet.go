// Package kubelet is the lab's kubelet. Towards the API server it is a real one:
// it joins with the bootstrap token and then holds a node's credentials and no
// more. It runs no containers.
package kubelet

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/pki"
)

const (
	retryEvery  = 200 * time.Millisecond
	callTimeout = 10 * time.Second
)

// Host is the machine under a kubelet.
type Host interface {
	// Credentials returns the client certificate on the disk, if there is one.
	Credentials() pki.Pair
	SaveCredentials(pki.Pair)
	// Dial connects over the machine's network.
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	// AnswersAt reports whether the machine can be reached at an address right now.
	AnswersAt(address string) bool
	// Conditions returns what the kubelet finds about the machine right now.
	Conditions() Conditions
	// Pace returns how long to pause between looks at the machine, given the shortest pause.
	Pace(time.Duration) time.Duration
	// Crashes reports whether a pod's program cannot start on the machine.
	Crashes(*corev1.Pod) bool
	// Started is told each pod that starts.
	Started(*corev1.Pod)
	// Write is told each folder of the host that a pod writes to.
	Write(folder string)
	// Failed is told each failure to join, as the real kubelet logs it.
	Failed(caller, message string, err error)
	// SawNode is told the Node whenever it changes, with a client that has the
	// kubelet's rights.
	SawNode(node *corev1.Node, client kubernetes.Interface)
}

// Conditions is the state of the machine.
type Conditions struct {
	HasCNI bool
	// Pressures are the resources that have run out.
	Pressures []corev1.NodeConditionType
	// PodsStuck says that no container can be stopped.
	PodsStuck bool
}

// Kubelet is one run of the kubelet. Everything in it is read once, as it starts.
type Kubelet struct {
	Host Host

	Name, Address string
	// Server is the API server's host and port.
	Server string
	CA     []byte
	Token  string
	// LeaseEvery is how often it renews its Lease.
	LeaseEvery time.Duration

	Config   kubeletconfig.KubeletConfiguration
	Labels   map[string]string
	Info     corev1.NodeSystemInfo
	Capacity corev1.ResourceList
	// ExternalCloud leaves the Node's addresses and provider id to a cloud controller.
	ExternalCloud bool

	// request is the one for a certificate, and key its key.
	request *certificatesv1.CertificateSigningRequest
	key     []byte

	mu     sync.Mutex
	client kubernetes.Interface
	node   *corev1.Node
	// hasNode is closed once node is set.
	hasNode chan struct{}
}

// Run runs the kubelet until the context ends.
func (k *Kubelet) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	k.hasNode = make(chan struct{})
	running.Go(func() { k.serve(ctx) })
	retry(ctx, k.logged("certificate/certificate_manager.go:596",
		"Failed while requesting a signed certificate from the control plane", k.join))
	retry(ctx, k.logged("kubelet/kubelet_node_status.go:107", "Unable to register node with API server", k.register))
	if ctx.Err() != nil {
		return
	}
	running.Go(func() { k.followNode(ctx) })
	running.Go(func() { k.followPods(ctx) })
	running.Go(func() { k.keepLease(ctx) })
	running.Go(func() { k.evictUnderPressure(ctx) })
	k.keepStatus(ctx)
}

func (k *Kubelet) logged(caller, message string, call func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := call(ctx)
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			k.Host.Failed(caller, message, err)
		}
		return err
	}
}

// retry repeats a call until it works or the context ends.
func retry(ctx context.Context, call func(context.Context) error) {
	for ctx.Err() == nil && once(ctx, call) != nil {
		wait.Sleep(ctx, retryEvery)
	}
}

func once(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx)
}

// follow hands over each object of a watch. It starts over, with every object,
// whenever the watch or the handler fails.
func follow[T any](ctx context.Context, start func() (watch.Interface, error), handle func(context.Context, T) error) {
	for ; ctx.Err() == nil; wait.Sleep(ctx, retryEvery) {
		events, err := start()
		if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			object, ok := event.Object.(T)
			if !ok || event.Type != watch.Deleted && once(ctx, func(ctx context.Context) error { return handle(ctx, object) }) != nil {
				break
			}
		}
		events.Stop()
	}
}

func (k *Kubelet) connect(token string, credentials pki.Pair) (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(&rest.Config{
		Host: "https://" + k.Server, Dial: k.Host.Dial, BearerToken: token, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: k.CA, CertData: credentials.Certificate, KeyData: credentials.Key},
	})
}

func (k *Kubelet) join(ctx context.Context) (err error) {
	credentials := k.Host.Credentials()
	if credentials.Certificate == nil {
		if credentials, err = k.requestCertificate(ctx); err != nil {
			return err
		}
		k.Host.SaveCredentials(credentials)
	}
	client, err := k.connect("", credentials)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.client = client
	return err
}

// requestCertificate keeps to one request, as the real kubelet does. A new one at each
// try would bury a controller manager that has fallen behind.
func (k *Kubelet) requestCertificate(ctx context.Context) (credentials pki.Pair, err error) {
	client, err := k.connect(k.Token, pki.Pair{})
	if err != nil {
		return credentials, err
	}
	requests := client.CertificatesV1().CertificateSigningRequests()
	if k.request == nil {
		if k.key, k.request, err = k.newRequest(); err != nil {
			return credentials, err
		}
	}
	if _, err := requests.Create(ctx, k.request, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return credentials, fmt.Errorf("cannot create certificate signing request: %w", err)
	}
	events, err := requests.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + k.request.Name})
	if err != nil {
		return credentials, err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if signed, ok := event.Object.(*certificatesv1.CertificateSigningRequest); ok && len(signed.Status.Certificate) > 0 {
			return pki.Pair{Certificate: signed.Status.Certificate, Key: k.key}, nil
		}
	}
	return credentials, errors.New("certificate request was not signed: timed out waiting for the condition")
}

func (k *Kubelet) newRequest() (pem []byte, _ *certificatesv1.CertificateSigningRequest, err error) {
	if pem, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return nil, nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(pem)
	if err != nil {
		return nil, nil, err
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + k.Name, Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	return pem, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: "csr-" + rand.String(10)},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, nil
}
