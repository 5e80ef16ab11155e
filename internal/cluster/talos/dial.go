// Package talos talks to the Talos API, and turns its answers into facts.
package talos

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/talward/talward/internal/base/race"
	"github.com/talward/talward/internal/model/secrets"
)

// ErrForeign means that a configured machine answered that is not this cluster's.
var ErrForeign = errors.New("its certificate is from another cluster's CA")

// Dialer opens connections to the nodes of one cluster.
type Dialer struct {
	certificate tls.Certificate
	roots       *x509.CertPool
	// proxies are the control planes, which forward requests to other nodes.
	proxies []string
	timeout time.Duration
	// account, if set, has the certificate and the roots.
	account *Account
}

// NewDialer returns a dialer that gives up on a node after the timeout.
func NewDialer(credentials secrets.Credentials, controlPlanes []string, timeout time.Duration) (*Dialer, error) {
	certificate, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
	if err != nil {
		return nil, fmt.Errorf("the Talos client certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(credentials.CA) {
		return nil, errors.New("the Talos CA is not a certificate")
	}
	return &Dialer{certificate: certificate, roots: roots, proxies: controlPlanes, timeout: timeout}, nil
}

// Conn is a connection to one node. Each is new, so it says something about the
// network as it is now.
type Conn struct {
	client *client.Client
	// Maintenance says that the machine has no config, and so could not prove who
	// it is.
	Maintenance bool
	proxied     bool
	status      *runtime.MachineStatusSpec
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.client.Close() }

// proxyAfter is how long a node has to answer before the control planes are
// asked too. Workers are often reachable only through them.
const proxyAfter = time.Second

// Dial connects to the node at an address, configured or in maintenance mode.
func (d *Dialer) Dial(ctx context.Context, address string) (*Conn, error) {
	if d.account != nil {
		d = d.account.refresh(ctx, *d)
	}
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	routes := []race.Attempt[*Conn]{func(ctx context.Context) (*Conn, error) { return d.direct(ctx, address) }}
	var proxies []string
	for _, proxy := range d.proxies {
		if proxy != address {
			proxies = append(proxies, proxy)
		}
	}
	if len(proxies) > 0 {
		routes = append(routes, func(ctx context.Context) (*Conn, error) {
			return open(ctx, proxies, &tls.Config{RootCAs: d.roots, Certificates: []tls.Certificate{d.certificate}}, address)
		})
	}
	conn, err := race.First(ctx, proxyAfter, (*Conn).Close, routes...)
	if Code(err) == codes.DeadlineExceeded {
		return nil, noAnswer(d.timeout)
	}
	return conn, err
}

func (d *Dialer) direct(ctx context.Context, address string) (*Conn, error) {
	var untrusted atomic.Bool
	conn, err := open(ctx, []string{address}, &tls.Config{
		Certificates: []tls.Certificate{d.certificate},
		// The usual check is made here instead, to tell why it failed.
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it.
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: d.roots, DNSName: address})
			untrusted.Store(errors.As(err, new(x509.UnknownAuthorityError)) || err != nil && !d.signed(state.PeerCertificates[0]))
			return err
		},
	}, "")
	if err == nil || !untrusted.Load() {
		return conn, err
	}

	conn, _, err = anonymous(ctx, address)
	return conn, err
}

// Greeting is what the TLS handshake tells a caller without secrets. Nothing in
// it is verified.
type Greeting struct {
	// Answered says that a TLS server is there.
	Answered bool
	// Hostname is a configured machine's, and Authority tells its CA from others.
	Hostname, Authority string
}

// DialMaintenance connects to a machine in maintenance mode, and needs no
// secrets. A configured machine gives ErrForeign, whichever cluster it is in.
func DialMaintenance(ctx context.Context, address string, timeout time.Duration) (*Conn, Greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, certificate, err := anonymous(ctx, address)
	if Code(err) == codes.DeadlineExceeded {
		err = noAnswer(timeout)
	}
	if certificate == nil {
		return conn, Greeting{}, err
	}
	return conn, Greeting{Answered: true, Hostname: certificate.Subject.CommonName, Authority: string(certificate.AuthorityKeyId)}, err
}

func noAnswer(timeout time.Duration) error {
	return fmt.Errorf("no answer on port %d within %s", constants.ApidPort, timeout)
}

// anonymous connects without a client certificate. It returns the server's, if it
// got that far, even with an error.
func anonymous(ctx context.Context, address string) (*Conn, *x509.Certificate, error) {
	// Maintenance mode has a throwaway certificate. Pinning it at least ensures
	// that a config goes to the machine whose identity was checked.
	var pinned atomic.Pointer[x509.Certificate]
	var wantsClient atomic.Bool
	conn, err := open(ctx, []string{address}, &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // There is no CA to check against.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			wantsClient.Store(true)
			return &tls.Certificate{}, nil
		},
		VerifyConnection: func(state tls.ConnectionState) error {
			if pinned.CompareAndSwap(nil, state.PeerCertificates[0]); !pinned.Load().Equal(state.PeerCertificates[0]) {
				return errors.New("another machine answered")
			}
			return nil
		},
	}, "")
	switch {
	case err != nil && wantsClient.Load():
		return nil, pinned.Load(), ErrForeign
	case err != nil:
		return nil, pinned.Load(), err
	case conn.status.Stage != runtime.MachineStageMaintenance:
		conn.Close()
		return nil, pinned.Load(), fmt.Errorf("it is at stage %s and has no certificate yet", conn.status.Stage)
	}
	conn.Maintenance = true
	return conn, pinned.Load(), nil
}

// signed reports whether the cluster's CA issued a certificate, whatever its
// dates and names.
func (d *Dialer) signed(certificate *x509.Certificate) bool {
	_, err := certificate.Verify(x509.VerifyOptions{Roots: d.roots, CurrentTime: certificate.NotBefore.Add(time.Second)})
	return err == nil
}

// open connects and makes a first call. With a node, the endpoints forward
// every call to it.
func open(ctx context.Context, addresses []string, config *tls.Config, node string) (*Conn, error) {
	endpoints := make([]string, len(addresses))
	for i, address := range addresses {
		endpoints[i] = net.JoinHostPort(address, strconv.Itoa(constants.ApidPort))
	}
	options := []client.OptionFunc{client.WithEndpoints(endpoints...), client.WithTLSConfig(config), client.WithDefaultGRPCDialOptions()}
	if node != "" {
		options = append(options, client.WithGRPCDialOptions(forwardTo(node)...))
	}
	api, err := client.New(ctx, options...)
	if err != nil {
		return nil, err
	}
	// This resource is the one probe that every stage of every version answers.
	machine, err := safe.StateGetByID[*runtime.MachineStatus](ctx, api.COSI, runtime.MachineStatusID)
	if err != nil {
		_ = api.Close()
		return nil, err
	}
	return &Conn{client: api, proxied: node != "", status: machine.TypedSpec()}, nil
}

// forwardTo uses the singular header, with which errors stay gRPC statuses.
func forwardTo(node string) []grpc.DialOption {
	tag := func(ctx context.Context) context.Context { return metadata.AppendToOutgoingContext(ctx, "node", node) }
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
			invoke grpc.UnaryInvoker, options ...grpc.CallOption,
		) error {
			return invoke(tag(ctx), method, request, reply, conn, options...)
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
			stream grpc.Streamer, options ...grpc.CallOption,
		) (grpc.ClientStream, error) {
			return stream(tag(ctx), desc, conn, method, options...)
		}),
	}
}

// Code returns an error's gRPC code.
func Code(err error) codes.Code {
	if errors.Is(err, context.DeadlineExceeded) {
		return codes.DeadlineExceeded
	}
	return client.StatusCode(err)
}

// Unanswered reports whether a failed call may have been carried out all the same.
func Unanswered(err error) bool {
	code := Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled
}

var transportNoise = regexp.MustCompile(`^.*(?:connect: |handshake failed: |[Ee]rror while dialing: )|\\?"$`)

// innerSocket is how one of Talos's services fails to reach another. It names a file that nobody asked for.
var innerSocket = regexp.MustCompile(`dial unix \S*/([\w-]+)/[\w.-]+: connect: |dial unix:///\S*/([\w-]+)/[\w.-]+: timeout`)

// Reason returns an error's text without gRPC's wrapping, and without the diff
// that Talos puts in some errors and does not redact.
func Reason(err error) string {
	message := err.Error()
	if s, ok := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err); ok {
		message = s.GRPCStatus().Message()
	}
	message, _, _ = strings.Cut(message, "\ndiff:")
	if before, _, found := strings.Cut(message, "unknown keys found during decoding"); found {
		message = before + "it has keys that this Talos does not know"
	}
	if socket := innerSocket.FindStringSubmatch(message); socket != nil {
		return "Talos is shutting down or starting, and its " + socket[1] + socket[2] + " does not run"
	}
	if Code(err) == codes.Unavailable {
		message = transportNoise.ReplaceAllString(message, "")
	}
	return strings.Join(strings.Fields(message), " ")
}
