package karpenter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/events"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/version"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// The secrets of the cluster under test and of another one, and the first's worker config.
var (
	ours, theirs = must(secrets.Generate(version.Library)), must(secrets.Generate(version.Library))
	worker       = talosConfig(ours, false)
)

func TestMain(m *testing.M) {
	Register()
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func talosConfig(bundle *secrets.Bundle, controlPlane bool, patches ...string) string {
	config := must(machineconfig.Generate(machineconfig.Base{
		Name: "test", Endpoint: "https://127.0.0.1:6443", Contract: version.Library, Kubernetes: version.Version{Minor: 34},
		Secrets: bundle.Bundle, ControlPlane: controlPlane,
	}))
	for _, patch := range patches {
		config = must(config.Apply(must(machineconfig.ParsePatch("patch", []byte(patch), func(line int) int { return line }))))
	}
	return string(must(config.Bytes()))
}

// world is a provider between a Hetzner stand-in and a fake cluster, on a clock of its own.
// It starts with a class and a pool, both named default, and an image for each architecture.
type world struct {
	*testing.T
	*Provider
	api               *labcloud.API
	transport         http.RoundTripper
	env               map[string]string
	x86, arm, network int64

	// tokens are those that the cluster accepts, and forbidden the names that the provider may not read.
	tokens, forbidden []string

	mu     sync.Mutex
	events []events.Event
}

func inWorld(t *testing.T, name string, test func(*world)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			test(w)
			w.toldNoSecret()
		})
	})
}

func newWorld(t *testing.T) *world {
	w := &world{
		T: t, api: labcloud.New(labcloud.Options{CreateTakes: 25 * time.Second, DeleteTakes: 8 * time.Second}),
		tokens: []string{ours.Secrets.BootstrapToken},
	}
	t.Cleanup(w.api.Close)
	w.transport = w.api.Transport()
	w.env = map[string]string{"HCLOUD_TOKEN": w.api.Token(), "HCLOUD_ENDPOINT": "http://127.0.0.1/v1", "CLUSTER_NAME": "test"}
	w.x86 = w.api.AddImage(labcloud.Image{Description: "Talos v1.13.9"})
	w.arm = w.api.AddImage(labcloud.Image{Description: "Talos v1.13.9", Architecture: labcloud.ARM})
	w.network = w.api.AddNetwork(labcloud.Network{})
	kube := fake.NewClientBuilder().WithStatusSubresource(&HCloudNodeClass{}).
		WithObjectTracker(clienttesting.NewObjectTracker(scheme.Scheme, serializer.NewCodecFactory(scheme.Scheme).UniversalDecoder())).
		WithInterceptorFuncs(interceptor.Funcs{Get: w.get, Create: w.review}).Build()
	w.Provider = &Provider{Surroundings: Surroundings{Kube: kube, Live: kube, Recorder: w, Clock: clock.RealClock{}, ClusterID: "uid"}}
	w.restart()
	w.add(
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "kube-root-ca.crt"},
			Data:       map[string]string{"ca.crt": string(ours.Certs.K8s.Crt)},
		},
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "worker"},
			Data:       map[string][]byte{"config": []byte(worker)},
		},
		&HCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default", Generation: 1}, Spec: hcloudv1.HCloudNodeClassSpec{
			Locations: []string{"fsn1", "nbg1"}, NetworkID: w.network, ImageSelector: hcloudv1.ImageSelector{Family: hcloudv1.FamilyTalos},
			UserDataSecretRef: &hcloudv1.SecretKeyRef{Namespace: "kube-system", Name: "worker", Key: "config"},
		}},
		newPool("default"),
	)
	return w
}

func (w *world) get(
	ctx context.Context, kube client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption,
) error {
	if slices.Contains(w.forbidden, key.Name) {
		return apierrors.NewForbidden(corev1.Resource("any"), key.Name, errors.New("no"))
	}
	return kube.Get(ctx, key, object, options...)
}

func (w *world) review(ctx context.Context, kube client.WithWatch, object client.Object, options ...client.CreateOption) error {
	review, ok := object.(*authenticationv1.TokenReview)
	switch {
	case !ok:
		return kube.Create(ctx, object, options...)
	case slices.Contains(w.forbidden, "tokenreviews"):
		return apierrors.NewForbidden(authenticationv1.Resource("tokenreviews"), "", errors.New(review.Spec.Token))
	case slices.Contains(w.tokens, review.Spec.Token):
		review.Status.Authenticated = true
	default:
		review.Status.Error = "invalid bearer token"
	}
	return nil
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	return w.transport.RoundTrip(request)
}

// restart replaces the provider with one that remembers nothing.
func (w *world) restart() {
	surroundings := w.Surroundings
	surroundings.Transport = w
	w.Provider = New(must(ReadSettings(func(name string) string { return w.env[name] })), surroundings)
}

func (w *world) Publish(published ...events.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, published...)
}

// said returns the messages of the events with a reason.
func (w *world) said(reason string) (messages string) {
	for _, event := range w.events {
		if event.Reason == reason {
			messages += event.Message + "\n"
		}
	}
	return messages
}

func (w *world) toldNoSecret(more ...any) {
	w.Helper()
	var classes HCloudNodeClassList
	var claims karpv1.NodeClaimList
	w.ok(errors.Join(w.Kube.List(w.Context(), &classes), w.Kube.List(w.Context(), &claims)))
	for _, class := range classes.Items {
		more = append(more, class.Status)
	}
	for _, event := range w.events {
		more = append(more, event.Message)
	}
	told := fmt.Sprint(claims, more)
	for _, secret := range []string{
		ours.Secrets.BootstrapToken, ours.TrustdInfo.Token, ours.Cluster.Secret, theirs.Secrets.BootstrapToken, w.api.Token(),
	} {
		if strings.Contains(told, secret) {
			w.Errorf("a secret was told in %s", told)
		}
	}
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) mentions(got any, want string) {
	w.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		w.Errorf("got %q, want it to mention %q", got, want)
	}
}

func (w *world) add(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		w.ok(w.Kube.Create(w.Context(), object))
	}
}

func (w *world) stored() *HCloudNodeClass {
	w.Helper()
	class := &HCloudNodeClass{}
	w.ok(w.Kube.Get(w.Context(), client.ObjectKey{Name: "default"}, class))
	return class
}

func (w *world) edit(change func(*hcloudv1.HCloudNodeClassSpec)) {
	w.Helper()
	class := w.stored()
	change(&class.Spec)
	class.Generation++
	w.ok(w.Kube.Update(w.Context(), class))
}

func (w *world) setUserData(text string) {
	w.Helper()
	w.ok(w.Kube.Update(w.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "worker"},
		Data:       map[string][]byte{"config": []byte(text)},
	}))
}

// check runs the class controller once.
func (w *world) check() *HCloudNodeClass {
	w.Helper()
	must((&ClassController{w.Provider}).Reconcile(w.Context(), w.stored()))
	return w.stored()
}

// later lets every cache expire, and checks the class again.
func (w *world) later() *HCloudNodeClass {
	w.Helper()
	time.Sleep(w.settings.Refresh)
	return w.check()
}

type requirement = karpv1.NodeSelectorRequirementWithMinValues

func in(key string, values ...string) requirement {
	return requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

func defaultClass() *karpv1.NodeClassReference {
	return &karpv1.NodeClassReference{Group: hcloudv1.Group, Kind: hcloudv1.Kind, Name: "default"}
}

func newPool(name string, requirements ...requirement) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Template.Spec.NodeClassRef, pool.Spec.Template.Spec.Requirements = defaultClass(), requirements
	return pool
}

func (w *world) limitPool(requirements ...requirement) {
	w.Helper()
	w.ok(w.Kube.Delete(w.Context(), newPool("default")))
	w.add(newPool("default", requirements...))
}

func (w *world) claim(name string, requirements ...requirement) *karpv1.NodeClaim {
	w.Helper()
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Now(), Labels: map[string]string{karpv1.NodePoolLabelKey: "default"}},
		Spec:       karpv1.NodeClaimSpec{NodeClassRef: defaultClass(), Requirements: requirements},
	}
	w.add(claim)
	return claim
}

// launch does Karpenter's part around one call of Create.
func (w *world) launch(claim *karpv1.NodeClaim) error {
	made, err := w.Create(w.Context(), claim)
	if err != nil {
		w.toldNoSecret(err)
		return err
	}
	lifecycle.PopulateNodeClaimDetails(claim, made).StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
	return w.Kube.Update(w.Context(), claim)
}

// node launches a claim, which must work.
func (w *world) node(name string, requirements ...requirement) *karpv1.NodeClaim {
	w.Helper()
	claim := w.claim(name, requirements...)
	w.ok(w.launch(claim))
	return claim
}

// inherit adds a server and its claim as the other provider leaves them.
func (w *world) inherit(name string, order labcloud.Order) *karpv1.NodeClaim {
	w.Helper()
	order.Name, order.Networks = name, []int64{w.network}
	labels := map[string]string{
		"karpenter.sh/managed-by": "karpenter", "karpenter.sh/cluster": "test",
		"karpenter.sh/nodeclaim": name, "karpenter.sh/nodepool": "default",
	}
	maps.Copy(labels, order.Labels)
	order.Labels = labels
	server := must(w.api.AddServer(order))
	claim := w.claim(name)
	maps.Copy(claim.Labels, map[string]string{
		corev1.LabelArchStable: "amd64", corev1.LabelInstanceTypeStable: server.Type.Name,
		corev1.LabelTopologyZone: server.Location, karpv1.CapacityTypeLabelKey: "on-demand",
	})
	claim.Status.ProviderID, claim.Status.ImageID = fmt.Sprint("hcloud://", server.ID), fmt.Sprint(server.Image.ID)
	w.ok(w.Kube.Update(w.Context(), claim))
	return claim
}

func (w *world) only() labcloud.Server {
	w.Helper()
	servers := w.api.Servers()
	if len(servers) != 1 {
		w.Fatalf("there are %d servers, want 1", len(servers))
	}
	return servers[0]
}

func (w *world) names() (names []string) {
	for _, server := range w.api.Servers() {
		names = append(names, server.Name)
	}
	return names
}

// outcome names what Karpenter makes of an error of Create.
func outcome(err error) string {
	if failure, ok := errors.AsType[*cloudprovider.CreateError](err); ok {
		return failure.ConditionReason
	}
	switch {
	case err == nil:
		return "launched"
	case cloudprovider.IsInsufficientCapacityError(err):
		return "no capacity"
	case cloudprovider.IsNodeClassNotReadyError(err):
		return "class not ready"
	}
	return err.Error()
}
