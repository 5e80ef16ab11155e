package karpenter

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	labcloud "github.com/talward/talward/internal/lab/hcloud"
)

// terminate deletes a claim as Karpenter does.
func (w *world) terminate(claim *karpv1.NodeClaim) {
	w.Helper()
	for range 10 {
		err := w.Delete(w.Context(), claim)
		if cloudprovider.IsNodeClaimNotFoundError(err) {
			w.ok(w.Kube.Delete(w.Context(), claim))
			return
		}
		w.ok(err)
		time.Sleep(5 * time.Second)
	}
	w.Fatal("the server does not go")
}

var strangers = map[string]map[string]string{
	"of-another-cluster": {hcloudv1.ServerLabelCluster: "other"},
	"of-a-namesake":      {hcloudv1.ServerLabelClusterID: "another-uid"},
	"not-karpenters":     {hcloudv1.ServerLabelManagedBy: "terraform"},
}

func TestDelete(t *testing.T) {
	inWorld(t, "says not found only once the server is gone", func(w *world) {
		w.check()
		claim := w.node("a")
		w.equal("its name", must(w.Get(w.Context(), claim.Status.ProviderID)).Name, "a")
		w.terminate(claim)
		w.equal("servers", w.names(), "[]")
		w.equal("deletions", w.api.Counts().ByRoute["DELETE /servers/{id}"], 1)
		_, err := w.Get(w.Context(), claim.Status.ProviderID)
		w.equal("not found", cloudprovider.IsNodeClaimNotFoundError(err), true)
	})
	inWorld(t, "asks again after a failed deletion", func(w *world) {
		claim := w.inherit("a", labcloud.Order{})
		w.api.Inject(labcloud.Fault{Route: "DELETE /servers/{id}", When: labcloud.InAction})
		w.ok(w.Delete(w.Context(), claim))
		time.Sleep(time.Minute)
		w.only()
		w.terminate(claim)
		w.equal("servers", w.names(), "[]")
	})
	inWorld(t, "asks once a minute for a protected server", func(w *world) {
		claim := w.inherit("a", labcloud.Order{})
		w.api.EditServer(w.only().ID, func(s *labcloud.Server) { s.Protected = true })
		for range 60 {
			w.mentions(w.Delete(w.Context(), claim), "protected")
			time.Sleep(10 * time.Second)
		}
		w.equal("requests in ten minutes", w.api.Counts().Requests, 20)
		w.api.EditServer(w.only().ID, func(s *labcloud.Server) { s.Protected = false })
		w.terminate(claim)
	})
	inWorld(t, "does not take an outage for an absence", func(w *world) {
		claim := w.inherit("a", labcloud.Order{})
		w.api.Outage()
		_, getErr := w.Get(w.Context(), claim.Status.ProviderID)
		for _, err := range []error{getErr, w.Delete(w.Context(), claim)} {
			if err == nil || cloudprovider.IsNodeClaimNotFoundError(err) {
				w.Errorf("got %v", err)
			}
		}
	})
	inWorld(t, "leaves the servers of others alone", func(w *world) {
		claims := []*karpv1.NodeClaim{
			{Status: karpv1.NodeClaimStatus{ProviderID: "hcloud://bm-1"}},
			{Status: karpv1.NodeClaimStatus{ProviderID: "hrobot://1"}},
		}
		for name, labels := range strangers {
			claims = append(claims, w.inherit(name, labcloud.Order{Labels: labels}))
		}
		for _, claim := range claims {
			_, err := w.Get(w.Context(), claim.Status.ProviderID)
			notFound := cloudprovider.IsNodeClaimNotFoundError(err) && cloudprovider.IsNodeClaimNotFoundError(w.Delete(w.Context(), claim))
			w.equal(claim.Status.ProviderID, notFound, true)
		}
		w.equal("listed", len(must(w.List(w.Context()))), 0)
		w.equal("deletions", w.api.Counts().ByRoute["DELETE /servers/{id}"], 0)
	})
	inWorld(t, "looks at the labels of the moment", func(w *world) {
		claim := w.inherit("a", labcloud.Order{})
		must(w.List(w.Context()))
		w.api.EditServer(w.only().ID, func(s *labcloud.Server) { s.Labels = nil })
		w.terminate(claim)
		w.equal("its status", w.only().Status, "running")
	})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestListIsCompleteOrFails(t *testing.T) {
	for name, c := range map[string]struct {
		betweenPages func(*world)
		fails        bool
	}{
		"two pages":               {betweenPages: func(*world) {}},
		"a deletion shifts them":  {betweenPages: func(w *world) { w.api.RemoveServer(w.api.Servers()[0].ID) }},
		"the second page is lost": {betweenPages: func(w *world) { w.api.Inject(labcloud.Fault{}) }, fails: true},
		"a deletion and a new server keep the total": {betweenPages: func(w *world) {
			w.api.RemoveServer(w.api.Servers()[0].ID)
			w.inherit("late", labcloud.Order{})
		}},
	} {
		inWorld(t, name, func(w *world) {
			for i := range 53 {
				w.inherit(fmt.Sprint("n", i), labcloud.Order{})
			}
			// A list from before must not stand in for the answer.
			must(w.List(w.Context()))
			w.inherit("new", labcloud.Order{})
			w.transport = transportFunc(func(request *http.Request) (*http.Response, error) {
				if request.URL.Query().Get("page") == "2" {
					w.transport = w.api.Transport()
					c.betweenPages(w)
				}
				return w.api.Transport().RoundTrip(request)
			})
			claims, err := w.List(w.Context())
			w.equal("failed", err != nil, c.fails)
			listed := map[string]bool{}
			for _, claim := range claims {
				listed[claim.Name] = true
			}
			for _, name := range w.names() {
				w.equal(name+" is listed", listed[name], !c.fails)
			}
		})
	}
}
