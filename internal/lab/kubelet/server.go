package kubelet

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/talward/talward/internal/lab/pki"
)

const port = 10250

// serve answers /configz, under a certificate that the kubelet signs itself.
func (k *Kubelet) serve(ctx context.Context) {
	retry(ctx, func(context.Context) error {
		ca, err := pki.Throwaway()
		if err != nil {
			return err
		}
		own, err := ca.Issue(pki.Subject{Name: k.Name, Hosts: []string{k.Name}})
		if err != nil {
			return err
		}
		certificates, err := own.TLS()
		if err != nil {
			return err
		}
		routes := http.NewServeMux()
		routes.HandleFunc("GET /configz", k.configz)
		server := &http.Server{
			Addr: net.JoinHostPort(k.Address, strconv.Itoa(port)), Handler: routes,
			ReadHeaderTimeout: callTimeout, ErrorLog: log.New(io.Discard, "", 0),
			ConnState: func(conn net.Conn, _ http.ConnState) {
				if !k.Host.AnswersAt(k.Address) {
					_ = conn.Close()
				}
			},
			TLSConfig: &tls.Config{
				Certificates: certificates, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: pki.Pair{Certificate: k.CA}.Pool(),
			},
		}
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		return server.ListenAndServeTLS("", "")
	})
}

func (k *Kubelet) configz(w http.ResponseWriter, r *http.Request) {
	if status := k.authorize(r, "configz"); status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(struct {
		Config kubeletconfig.KubeletConfiguration `json:"kubeletconfig"`
	}{k.Config})
}

// authorize asks the API server who the caller is and whether it may, first for
// the narrow subresource and then for nodes/proxy.
func (k *Kubelet) authorize(r *http.Request, subresource string) int {
	k.mu.Lock()
	client := k.client
	k.mu.Unlock()
	var user authenticationv1.UserInfo
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case client == nil:
	case len(r.TLS.VerifiedChains) > 0:
		subject := r.TLS.VerifiedChains[0][0].Subject
		user = authenticationv1.UserInfo{Username: subject.CommonName, Groups: subject.Organization}
	case bearer:
		review, err := client.AuthenticationV1().TokenReviews().Create(r.Context(),
			&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
		if err == nil && review.Status.Authenticated {
			user = review.Status.User
		}
	}
	if user.Username == "" {
		return http.StatusUnauthorized
	}
	for _, name := range []string{subresource, "proxy"} {
		review, err := client.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user.Username, Groups: user.Groups,
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: name, Name: k.Name},
			},
		}, metav1.CreateOptions{})
		if err == nil && review.Status.Allowed {
			return http.StatusOK
		}
	}
	return http.StatusForbidden
}
