package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/lab/testenv"
)

// asKarpenter makes the test binary talward-karpenter.
const asKarpenter = "TALWARD_E2E_KARPENTER"

// cloud is a world with a Hetzner project, and talward-karpenter as its chart would run it.
type cloud struct {
	*world
	hetzner *hcloud.API
	kube    client.Client
	// environment is the provider's, and output what all its runs have printed.
	environment []string
	output      syncBuffer
	container   corev1.Container
}

// newCloud installs the CRDs and the chart in a running cluster. The provider does not run yet.
func newCloud(w *world) *cloud {
	c := &cloud{world: w}
	var endpoint string
	c.hetzner, endpoint = w.lab.Hetzner()
	w.secrets = append(w.secrets, c.hetzner.Token())
	config, err := clientcmd.BuildConfigFromFlags("", w.path("kubeconfig"))
	w.must(err)
	config.QPS = -1
	c.kube, err = client.New(config, client.Options{})
	w.must(err)

	crds, err := c.provider("crds").Output()
	w.must(err)
	chart, err := filepath.Abs("../charts/talward-karpenter")
	w.must(err)
	testenv.WriteFiles(w, w.dir, map[string]string{
		"crds.yaml": string(crds),
		"chart.yaml": w.program("helm", "template", "talward-karpenter", chart,
			"--include-crds", "--namespace", "karpenter", "--set", "clusterName=lab",
			"--set-json", `userDataSecrets=[{"namespace": "kube-system", "name": "talward-pool-cloud"}]`),
	})
	w.must(c.kube.Create(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "karpenter"}}))
	w.kubectl("apply", "--server-side", "-f", "crds.yaml", "-f", "chart.yaml")
	w.kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")

	var deployment appsv1.Deployment
	w.must(c.kube.Get(w.Context(), client.ObjectKey{Namespace: "karpenter", Name: "talward-karpenter"}, &deployment))
	pod := deployment.Spec.Template.Spec
	c.container = pod.Containers[0]
	token := strings.TrimSpace(w.kubectl("-n", "karpenter", "create", "token", pod.ServiceAccountName))
	w.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"provider": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "provider"}},
		CurrentContext: "lab",
	}, w.path("provider.kubeconfig")))
	for _, variable := range pod.Containers[0].Env {
		if variable.ValueFrom == nil {
			c.environment = append(c.environment, variable.Name+"="+variable.Value)
		}
	}
	c.environment = append(c.environment, "KUBECONFIG="+w.path("provider.kubeconfig"),
		"HCLOUD_ENDPOINT="+endpoint, "HCLOUD_TOKEN="+c.hetzner.Token(),
		"LEADER_ELECTION_NAMESPACE=karpenter", "BIND_ADDRESS="+w.subnet+"5", "LOG_LEVEL=debug")
	w.Cleanup(func() {
		if w.Failed() {
			w.Log("the provider's log:\n" + c.output.String())
		}
	})
	return c
}

// provider inherits no environment, so it has a token only together with the lab's endpoint.
func (c *cloud) provider(args ...string) *exec.Cmd {
	self, err := os.Executable()
	c.must(err)
	command := exec.CommandContext(c.Context(), self, args...)
	command.Env = append([]string{asKarpenter + "=1"}, c.environment...)
	return command
}

// start runs the provider with more settings, and returns what kills it without warning.
func (c *cloud) start(settings ...string) (kill func()) {
	command := c.provider()
	command.Env, command.Stdout, command.Stderr = append(command.Env, settings...), &c.output, &c.output
	c.must(command.Start())
	kill = func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	c.Cleanup(kill)
	return kill
}

// await polls at a pace that leaves the CPU to the cluster.
func (c *cloud) await(what string, holds func() bool) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), 8*time.Minute)
	defer cancel()
	defer func(start time.Time) {
		c.Logf("%s waited %.1fs for %s", start.Format(time.TimeOnly), time.Since(start).Seconds(), what)
	}(time.Now())
	for !holds() {
		if !wait.Sleep(ctx, 300*time.Millisecond) {
			state, _ := c.try("kubectl", "get", "hcloudnodeclasses,nodepools,nodeclaims,nodes,pods,events", "-o", "wide")
			c.Fatalf("gave up waiting for %s:\n%s", what, state)
		}
	}
}

// deploy asks for pods of the pool. They share a host port, so each needs a node of its own.
func (c *cloud) deploy(name string, replicas int32, architecture, cpu string) {
	labels := map[string]string{"app": name}
	c.must(c.kube.Create(c.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{
				NodeSelector: map[string]string{"tier": "cloud", corev1.LabelArchStable: architecture},
				Tolerations:  []corev1.Toleration{{Key: "dedicated", Value: "cloud"}},
				Containers: []corev1.Container{{
					Name: "app", Image: "app", Ports: []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}},
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
				}},
			},
		}},
	}))
}

func (c *cloud) undeploy(name string) {
	c.must(c.kube.Delete(c.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}))
	c.await("the pods of "+name+" to go", func() bool { return len(c.pods(name)) == 0 })
}

func (c *cloud) pods(app string) []corev1.Pod {
	var pods corev1.PodList
	c.must(c.kube.List(c.Context(), &pods, client.MatchingLabels{"app": app}))
	return pods.Items
}

func (c *cloud) running(app string) []corev1.Pod {
	return slices.DeleteFunc(c.pods(app), func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodRunning || p.DeletionTimestamp != nil })
}

func (c *cloud) claims() []karpv1.NodeClaim {
	var claims karpv1.NodeClaimList
	c.must(c.kube.List(c.Context(), &claims))
	return claims.Items
}

// exists reads an object that has no namespace.
func (c *cloud) exists(name string, into client.Object) bool {
	err := c.kube.Get(c.Context(), client.ObjectKey{Name: name}, into)
	c.must(client.IgnoreNotFound(err))
	return err == nil
}

func (c *cloud) server(name string) *hcloud.Server {
	for _, server := range c.hetzner.Servers() {
		if server.Name == name {
			return &server
		}
	}
	return nil
}

// A worker is one server as Hetzner, Karpenter and Kubernetes each have it.
type worker struct {
	*hcloud.Server
	claim karpv1.NodeClaim
	node  corev1.Node
}

// workerOf waits until an app's pod runs on a node that Karpenter counts as initialized.
func (c *cloud) workerOf(app string) (w worker) {
	c.Helper()
	c.await("a pod of "+app+" to run", func() bool {
		pods := c.running(app)
		w = worker{}
		return len(pods) == 1 && c.exists(pods[0].Spec.NodeName, &w.claim) && w.claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
	})
	if w.Server = c.server(w.claim.Name); w.Server == nil || !c.exists(w.claim.Name, &w.node) {
		c.Fatalf("NodeClaim %s lacks its server or its Node", w.claim.Name)
	}
	id := fmt.Sprint("hcloud://", w.ID)
	c.equal("the provider ids", []string{w.claim.Status.ProviderID, w.node.Spec.ProviderID}, []string{id, id})
	return w
}

func (c *cloud) isGone(name string) bool {
	return c.server(name) == nil && !c.exists(name, &karpv1.NodeClaim{}) && !c.exists(name, &corev1.Node{})
}
