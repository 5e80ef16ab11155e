package qemu

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func testNetwork(t *testing.T) *Network {
	t.Helper()
	n, err := NewNetwork(t.Context(), t.TempDir())
	if errors.Is(err, syscall.EPERM) || errors.Is(err, exec.ErrNotFound) {
		t.Skip(err)
	}
	must(t, err)
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t *testing.T, n *Network, network, address string) (connection net.Conn) {
	t.Helper()
	must(t, n.do(func() (err error) {
		connection, err = new(net.Dialer).DialContext(t.Context(), network, address)
		return err
	}))
	t.Cleanup(func() { _ = connection.Close() })
	must(t, connection.SetDeadline(time.Now().Add(time.Minute)))
	return connection
}

func TestNoRouteLeadsOut(t *testing.T) {
	n := testNetwork(t)
	defer n.Close()
	var routes strings.Builder
	command := exec.CommandContext(t.Context(), "ip", "route")
	command.Stdout = &routes
	must(t, n.Start(command))
	must(t, command.Wait())
	if got := routes.String(); !strings.HasPrefix(got, Subnet+"0/24 dev "+bridge) || strings.Count(got, "\n") != 1 {
		t.Errorf("the routes are:\n%s", got)
	}
}

func TestAProgramEndsWithItsNetwork(t *testing.T) {
	n := testNetwork(t)
	command := exec.CommandContext(t.Context(), "sleep", "60")
	must(t, n.Start(command))
	n.Close()
	if err := command.Wait(); err == nil {
		t.Error("the program ran to its end")
	}
}

func TestTheMirrorIsRelayed(t *testing.T) {
	n := testNetwork(t)
	defer n.Close()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL) }))
	defer registry.Close()
	if _, err := n.Mirror(t.Context(), strings.TrimPrefix(registry.URL, "http://")); err == nil {
		t.Error("a mirror without a scheme is taken")
	}
	relay, err := n.Mirror(t.Context(), registry.URL)
	must(t, err)

	const path = "/v2/pause/manifests/3.10?ns=registry.k8s.io"
	connection := dial(t, n, "tcp4", strings.TrimPrefix(relay, "http://"))
	fmt.Fprintf(connection, "GET %s HTTP/1.0\r\n\r\n", path)
	answer, err := http.ReadResponse(bufio.NewReader(connection), nil)
	must(t, err)
	defer answer.Body.Close()
	if got, _ := io.ReadAll(answer.Body); string(got) != path {
		t.Errorf("the registry was asked for %q", got)
	}
}

func TestTheTimeIsServed(t *testing.T) {
	n := testNetwork(t)
	defer n.Close()
	connection := dial(t, n, "udp4", Gateway+":123")
	request, reply := []byte{0: 0x23, 40: 1, 47: 8}, make([]byte, 2*ntpSize)
	_, err := connection.Write(request)
	must(t, err)
	size, err := connection.Read(reply)
	must(t, err)
	sent := time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(binary.BigEndian.Uint32(reply[40:])) * time.Second)
	if size != ntpSize || reply[0] != 0x24 || !bytes.Equal(reply[24:32], request[40:]) || time.Since(sent).Abs() > time.Minute {
		t.Errorf("the reply is %x, sent at %s", reply[:size], sent)
	}
}

func TestAnImageHasNoNameAndShowsItsSignature(t *testing.T) {
	for _, program := range []string{"mkfs.ext4", "blkid"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	dir := t.TempDir()
	disk, err := newImage(dir, 64<<20)
	must(t, err)
	defer disk.Close()
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("%s would outlive the process", files[0])
	}
	seen := map[string]bool{}
	for _, kind := range []string{"", "ext4", "ext4"} {
		got, err := disk.signature(t.Context())
		if must(t, err); seen[got] || !strings.Contains(got, kind) || kind == "" && got != "" {
			t.Errorf("the signature is %q after %v, and should be a new one of %q", got, seen, kind)
		}
		seen[got] = true
		must(t, disk.format(t.Context()))
	}
}
