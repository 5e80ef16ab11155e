package lab

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/kubelet"
	"github.com/talward/talward/internal/lab/pki"
)

// kubeletRun is one start of the kubelet service.
type kubeletRun struct {
	*kubelet.Kubelet
	// from is the config that Talos rendered its settings from.
	from    *machineConfig
	crashed bool
	// refusals counts the tries in a row at which the API server and the kubelet did not trust each other.
	refusals int
	stop     context.CancelFunc
	done     chan struct{}
}

// lastingRefusals is more than a cluster gives that has only just learnt a token.
const lastingRefusals = 10

var forbiddenKubeletArgs = []string{
	"config", "kubeconfig", "bootstrap-kubeconfig", "cert-dir", "container-runtime", "container-runtime-endpoint",
}

// renderKubelet fails where Talos's controller does, long after the apply said OK.
func renderKubelet(c *machineConfig) (rendered kubeletconfig.KubeletConfiguration, err error) {
	for _, name := range forbiddenKubeletArgs {
		if yamlfile.Get(c.kubeletArgs, name) != nil {
			return rendered, fmt.Errorf("extra arg %q is not allowed", name)
		}
	}
	if c.kubeletConfig != nil {
		err = kuberuntime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(c.kubeletConfig, &rendered, true)
	}
	rendered.MaxPods = cmp.Or(rendered.MaxPods, 110)
	rendered.CPUManagerPolicy = cmp.Or(rendered.CPUManagerPolicy, "none")
	if c.skipRegistration {
		rendered.RegisterNode = new(false)
	}
	return rendered, err
}

// syncKubelet restarts the kubelet when its settings change. When they cannot be
// rendered the old kubelet runs on, and after a reboot none starts.
func (b *boot) syncKubelet() {
	c := b.effective
	// While no address fits, Talos keeps the one that it chose last.
	if chosen := b.stack.choose(c.network.kubeletSubnets); len(chosen) > 0 {
		b.nodeIP = chosen[0]
	}
	unchanged := b.kubelet != nil && b.kubelet.from.programs["kubelet"] == c.programs["kubelet"] &&
		b.kubelet.Address == b.nodeIP.String() && b.kubelet.Name == b.nodeName()
	if unchanged || b.unrendered == c || !b.nodeIP.IsValid() {
		return
	}
	rendered, err := renderKubelet(c)
	if err != nil {
		b.say("controller failed: k8s.KubeletSpecController", "error", err)
		b.unrendered = c
		return
	}
	spec := k8s.NewKubeletSpec(k8s.NamespaceName, k8s.KubeletID)
	*spec.TypedSpec() = k8s.KubeletSpecSpec{Image: c.images["kubelet"], ExpectedNodename: b.nodeName(), Config: c.kubeletConfig}
	b.publish(spec)
	b.dropCheckpoint(rendered)
	b.dropMisnamedCertificate()
	b.startKubelet(c)
}

// startKubelet starts the kubelet anew, after the one before has ended.
func (b *boot) startKubelet(c *machineConfig) {
	rendered, _ := renderKubelet(c)
	if b.release.splitConfig || c.controlPlane {
		for key, value := range c.taints {
			if b.release.splitConfig || key == controlPlaneRole {
				rendered.RegisterWithTaints = append(rendered.RegisterWithTaints, parseTaint(key, value))
			}
		}
	}
	c.completeKubelet(&rendered)
	tag, _ := version.OfImage(c.images["kubelet"])
	corrupt := b.holder(kubeletPath).kubeletCorrupt || !b.startCPUManager(rendered)
	run := &kubeletRun{from: c, crashed: corrupt || b.lab.crashes(c, "kubelet"), done: make(chan struct{}), Kubelet: &kubelet.Kubelet{
		Host: kubeletHost{b}, Server: b.lab.apiServer, Name: b.nodeName(), Address: b.nodeIP.String(),
		CA: c.kubeCA.Certificate, Token: c.bootstrapToken,
		Config: rendered, Labels: map[string]string{}, Capacity: b.capacity(rendered), ExternalCloud: c.externalCloud(),
		Info: corev1.NodeSystemInfo{
			BootID: b.id, SystemUUID: b.hardware.UUID, KubeletVersion: tag.String(),
			OSImage: b.osImage(), OperatingSystem: "linux", Architecture: b.architecture(),
		},
	}}
	run.LeaseEvery, _ = b.lab.heartbeat()
	for label := range strings.SplitSeq(yamlfile.Text(yamlfile.Get(c.kubeletArgs, "node-labels")), ",") {
		if key, value, _ := strings.Cut(label, "="); key != "" {
			run.Labels[key] = value
		}
	}

	previous := b.kubelet
	if previous != nil {
		previous.stop()
	}
	if previous != nil && !corrupt {
		b.record.KubeletRestarts++
	}
	var ctx context.Context
	ctx, run.stop = context.WithCancel(b.ctx)
	b.kubelet = run
	b.setService("kubelet", preparing, false)
	b.tasks.Go(func() {
		defer close(run.done)
		if previous != nil {
			<-previous.done
		}
		// Without its image, the service stays Preparing.
		if !wait.Sleep(ctx, b.timings().Controllers) || under(b.lab, func() bool { return b.lab.unpublished(c.images["kubelet"]) }) {
			return
		}
		b.lab.locked(func() {
			if ctx.Err() != nil {
				return
			}
			if b.logKubeletStart(run, corrupt); corrupt {
				b.crashService("kubelet")
			} else {
				b.setService("kubelet", running, !run.crashed)
				b.noteStart("kubelet", c.images["kubelet"])
			}
		})
		if !run.crashed {
			run.Run(ctx)
		}
	})
}

// stopKubelet is the clean stop before a reboot.
func (b *boot) stopKubelet() {
	run := under(b.lab, func() *kubeletRun { return b.kubelet })
	if run == nil {
		return
	}
	run.stop()
	<-run.done
	ctx, cancel := context.WithTimeout(b.ctx, time.Second)
	defer cancel()
	run.ShutDown(ctx)
	b.lab.locked(func() { b.setService("kubelet", finished, false) })
}

// kubeletHost is the machine as its kubelet sees it.
type kubeletHost struct{ *boot }

func (h kubeletHost) Credentials() pki.Pair {
	return under(h.lab, func() pki.Pair { return h.holder(kubeletPath).kubelet })
}

func (h kubeletHost) SaveCredentials(credentials pki.Pair) {
	h.lab.locked(func() { h.holder(kubeletPath).kubelet = credentials })
}

func (h kubeletHost) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !under(h.lab, h.reachesAPI) {
		return nil, fmt.Errorf("dial tcp %s: connect: no route to host", address)
	}
	return h.dialCluster(ctx, network, address)
}

// reachesAPI is false for an endpoint that is not the lab's, which is never dialled.
func (b *boot) reachesAPI() bool {
	endpoint, err := url.Parse(b.effective.endpoint)
	return b.inCluster() && (b.effective.controlPlane || err == nil && slices.Contains(b.lab.apiAddresses(), endpoint.Host))
}

func (h kubeletHost) Failed(caller, message string, err error) {
	h.lab.locked(func() {
		h.logKubelet(caller, message, h.asKubeletSees(err))
		if h.kubelet.refusals++; !apierrors.IsUnauthorized(err) && !errors.As(err, new(*tls.CertificateVerificationError)) {
			h.kubelet.refusals = 0
		}
	})
}

func (h kubeletHost) AnswersAt(address string) bool {
	return under(h.lab, func() bool { return h.held[netip.MustParseAddr(address)] != nil })
}

func (h kubeletHost) Conditions() kubelet.Conditions { return under(h.lab, h.conditions) }

func (h kubeletHost) SawNode(node *corev1.Node, client kubernetes.Interface) {
	h.lab.locked(func() {
		if h.node, h.nodeClient, h.kubelet.refusals = node, client, 0; h.up() {
			h.syncStatus()
		}
	})
}
