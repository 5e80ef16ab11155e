package lab

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/wait"
	"github.com/talward/talward/internal/lab/factory"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// FactoryURL returns where the stand-in for the Image Factory answers.
func (l *Lab) FactoryURL() string { return l.factoryURL }

func (l *Lab) startFactory(address string) error {
	address = cmp.Or(address, "127.0.0.1:0")
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return fmt.Errorf("the Image Factory needs a loopback address and a port, such as 127.77.0.2:8080, and not %q", address)
	}
	socket, err := listen(address)
	if err != nil {
		return fmt.Errorf("the Image Factory: %w", err)
	}
	l.factoryURL = "http://" + socket.Addr().String()
	server := &http.Server{Handler: l.factory, ReadHeaderTimeout: 10 * time.Second}
	l.running.Go(func() { _ = server.Serve(socket) })
	context.AfterFunc(l.ctx, func() { _ = server.Close() })
	return nil
}

// mediaSchematic is that of a machine's boot media. Whoever made them has given it to the factory.
func (l *Lab) mediaSchematic(image spec.Image) (s factory.Schematic, _ error) {
	switch {
	case image.Installer.IsSet():
		return s, nil
	case image.Schematic.IsSet():
		s, _ = l.factory.Get(image.Schematic.Value)
		s.ID = image.Schematic.Value
	default:
		described, err := schematic.Of(image)
		if err != nil {
			return s, err
		}
		text, err := yaml.Marshal(described)
		if err != nil {
			return s, err
		}
		if s, err = factory.Parse(text); err != nil {
			return s, err
		}
	}
	l.factory.Add(s)
	return s, nil
}

var (
	schematicInImage = regexp.MustCompile(`/([0-9a-f]{64}):`)
	imageReference   = regexp.MustCompile(`^([a-z0-9][a-z0-9._:/-]*?)(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)

	errNoImage = errors.New("not found")
)

// image is what a registry has under a reference.
type image struct {
	// tagged is the reference with its tag, and pinned the one with its digest.
	tagged, pinned string
	// schematic has no id unless the image is the factory's.
	schematic factory.Schematic
}

// lookUp stands for every registry. The host in a reference is never dialled.
func (l *Lab) lookUp(reference string) (image, error) {
	parts := imageReference.FindStringSubmatch(reference)
	if parts == nil {
		return image{}, fmt.Errorf("failed to parse image reference %q: invalid reference format", reference)
	}
	name, tag, digest := parts[1], parts[2], parts[3]
	if found, known := l.pinned[name+digest]; known {
		return found, nil
	}
	found, exists := image{tagged: name + cmp.Or(tag, ":latest")}, tag != "" || digest == ""
	found.pinned = name + cmp.Or(digest, fmt.Sprintf("@sha256:%x", sha256.Sum256([]byte(found.tagged))))
	if match := schematicInImage.FindStringSubmatch(found.tagged); match != nil && exists {
		found.schematic, exists = l.factory.Get(match[1])
	}
	if !exists || l.unpublished(found.tagged) {
		return image{}, fmt.Errorf("failed to pull image %[1]q: failed to resolve reference %[1]q: %[1]s: %[2]w", reference, errNoImage)
	}
	l.pinned[found.pinned] = found
	return found, nil
}

// imageStore is the images in one containerd, by namespace and reference.
type imageStore map[[2]string]image

// pull waits for a registry that is out of reach, as Talos does for twenty minutes.
func (b *boot) pull(ctx context.Context, store imageStore, namespace, reference string) (found image, err error) {
	for done := false; !done; {
		b.lab.locked(func() {
			if found, done = store[[2]string{namespace, reference}]; done {
				return
			}
			installer := strings.Contains(reference, "installer")
			if done = b.stack.reachesRegistry() && (!installer || b.hardware.Installer != "hang"); !done {
				return
			}
			if found, err = b.lab.lookUp(reference); err == nil && installer && b.hardware.Installer == "fail" {
				err = fmt.Errorf("failed to pull image %q: 403 Forbidden", reference)
			}
			if err == nil {
				store[[2]string{namespace, reference}], store[[2]string{namespace, found.pinned}] = found, found
			}
		})
		if !done && (!wait.Sleep(ctx, controllerTick) || b.ctx.Err() != nil) {
			return found, fmt.Errorf("failed to pull image %q: %w", reference, cmp.Or(ctx.Err(), b.ctx.Err()))
		}
	}
	return found, err
}

func collectImages(b *boot) error {
	if p := b.holder(imagesPath); p != nil {
		clear(p.images)
	}
	return nil
}
