package qemu

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	mirrorAddress = Gateway + ":5000"
	// uplinkResolver is where slirp4netns answers for the host's name server.
	uplinkResolver = "10.0.2.3"
)

// Mirror relays a registry that the host reaches, and returns its URL inside the network.
func (n *Network) Mirror(ctx context.Context, registry string) (string, error) {
	target, err := url.Parse(registry)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return "", fmt.Errorf("the mirror %q is no URL such as http://127.0.0.1:5000", registry)
	}
	probe, err := http.NewRequestWithContext(ctx, http.MethodGet, target.JoinPath("v2/").String(), nil)
	if err != nil {
		return "", err
	}
	answer, err := (&http.Client{Timeout: 30 * time.Second}).Do(probe)
	if err != nil {
		return "", fmt.Errorf("the mirror does not answer: %w", err)
	}
	_ = answer.Body.Close()

	return "http://" + mirrorAddress, n.do(func() error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", mirrorAddress)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}}
		n.listeners = append(n.listeners, server)
		go server.Serve(listener) //nolint:errcheck // It ends with Close.
		return nil
	})
}

// Uplink lets the machines that are added afterwards reach what the host does, except its
// loopback addresses. The host's routes and firewall stay as they are.
func (n *Network) Uplink(ctx context.Context) error {
	ready, signal, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	log := filepath.Join(n.dir, "uplink.log")
	command := exec.CommandContext(context.WithoutCancel(ctx), "slirp4netns",
		"--configure", "--disable-host-loopback", "--ready-fd=3", "--netns-type=path", n.path, "uplink")
	command.ExtraFiles = []*os.File{signal}
	started := make(chan error)
	// It runs outside, and so needs another thread to be tied to.
	go onOwnThread(func() {
		uplink, err := startDaemon(startTied, command, log)
		n.uplink = uplink
		if started <- err; err == nil {
			<-uplink.ended
		}
	})
	err = <-started
	if _ = signal.Close(); err != nil {
		return err
	}
	_ = ready.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("slirp4netns did not start (%w); see %s", err, log)
	}
	return n.script(ctx,
		"sysctl -w net.ipv4.ip_forward=1",
		"iptables -t nat -A POSTROUTING -o uplink -j MASQUERADE")
}
