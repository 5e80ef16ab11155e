package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/talward/talward/internal/lab/pki"
)

// Interceptor stands between a client and a request that writes. It may carry the
// request out or not. call fails if the API server refuses, and any other error
// breaks the stream in place of the reply.
type Interceptor func(request *http.Request, call func() error) error

var errRefused = errors.New("the API server refused the request")

// Tap is a proxy in front of the API server. It has the cluster's CA, so each client
// keeps its name and its group.
type Tap struct {
	APIServer string
	Intercept Interceptor
	// Identity returns the CA, and the names for the serving certificate.
	Identity func() (ca pki.Pair, hosts []string)

	mu         sync.Mutex
	serving    map[string]*tls.Config
	transports map[client]*http.Transport
}

type client struct{ ca, name, group string }

var quiet = log.New(io.Discard, "", 0)

// Serve answers until the context ends.
func (t *Tap) Serve(ctx context.Context, listener net.Listener) {
	t.serving, t.transports = map[string]*tls.Config{}, map[client]*http.Transport{}
	server := &http.Server{Handler: t, ErrorLog: quiet, ReadHeaderTimeout: time.Minute, TLSConfig: &tls.Config{GetConfigForClient: t.greet}}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.ServeTLS(listener, "", "")
}

func (t *Tap) greet(*tls.ClientHelloInfo) (*tls.Config, error) {
	ca, hosts := t.Identity()
	t.mu.Lock()
	defer t.mu.Unlock()
	key := string(ca.Certificate) + strings.Join(hosts, " ")
	if t.serving[key] == nil {
		certificates, err := issue(ca, pki.Subject{Name: "kube-apiserver", Hosts: hosts})
		if err != nil {
			return nil, err
		}
		t.serving[key] = &tls.Config{
			Certificates: certificates, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: ca.Pool(),
			NextProtos: []string{"h2", "http/1.1"},
		}
	}
	return t.serving[key], nil
}

func issue(ca pki.Pair, subject pki.Subject) ([]tls.Certificate, error) {
	pair, err := ca.Issue(subject)
	if err != nil {
		return nil, err
	}
	return pair.TLS()
}

// transportFor connects to the API server as the client of a request.
func (t *Tap) transportFor(request *http.Request) (_ *http.Transport, err error) {
	ca, _ := t.Identity()
	who := client{ca: string(ca.Certificate)}
	if peers := request.TLS.PeerCertificates; len(peers) > 0 {
		who.name, who.group = peers[0].Subject.CommonName, append(peers[0].Subject.Organization, "")[0]
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.transports[who] == nil {
		config := &tls.Config{RootCAs: ca.Pool()}
		if who.name != "" {
			if config.Certificates, err = issue(ca, pki.Subject{Name: who.name, Group: who.group}); err != nil {
				return nil, err
			}
		}
		t.transports[who] = &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	}
	return t.transports[who], nil
}

func (t *Tap) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	transport, err := t.transportFor(request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	broke := false
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: t.APIServer}) },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { broke = true },
	}
	if request.Method == http.MethodGet {
		if proxy.ServeHTTP(w, request); broke {
			panic(http.ErrAbortHandler)
		}
		return
	}

	reply := httptest.NewRecorder()
	err = t.Intercept(request, func() error {
		if proxy.ServeHTTP(reply, request); broke || reply.Code >= http.StatusBadRequest {
			return errRefused
		}
		return nil
	})
	if broke || err != nil && !errors.Is(err, errRefused) {
		// This is how net/http resets a stream.
		panic(http.ErrAbortHandler)
	}
	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}
