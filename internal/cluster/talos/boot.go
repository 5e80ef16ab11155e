package talos

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc/codes"

	"github.com/talward/talward/internal/model/facts"
)

const (
	efiVariables = "/sys/firmware/efi/efivars"
	// systemdVendor ends the names of sd-boot's variables.
	systemdVendor = "-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
	// attributeBytes come before a variable's value.
	attributeBytes = 4

	// loaderOffset is that of type_of_loader in the x86 boot protocol, whose upper half names the loader.
	loaderOffset = 0x210
	loaderKexec  = 0xd
)

var (
	efiText   = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	bootEntry = regexp.MustCompile(`^Boot[0-9A-Fa-f]{4}-`)
)

func answer(yes bool) facts.Answer {
	if yes {
		return facts.Yes
	}
	return facts.No
}

// readKexec leaves the fact unknown if it cannot be read, as do the others here.
func (c *Conn) readKexec(ctx context.Context, m *facts.Machine) error {
	parameters, err := c.readSmall(ctx, "/sys/kernel/boot_params/data")
	if err == nil && len(parameters) > loaderOffset {
		m.Boot.Kexec = answer(parameters[loaderOffset]>>4 == loaderKexec)
	} else if Code(err) == codes.NotFound {
		// On arm64 the kernel before leaves a note in the device tree.
		if tree, err := c.readSmall(ctx, "/sys/firmware/fdt"); err == nil && len(tree) > 0 {
			m.Boot.Kexec = answer(bytes.Contains(tree, []byte("linux,booted-from-kexec\x00")))
		}
	}
	return nil
}

func (c *Conn) readBootPartition(ctx context.Context, m *facts.Machine) error {
	if id, err := c.loaderVariable(ctx, "LoaderDevicePartUUID"); err == nil {
		m.Boot.FromPartition, m.Boot.Partition = answer(id != ""), id
	}
	return nil
}

// DefaultEntry returns the name of the UKI that sd-boot starts next. It is "" with GRUB.
func (c *Conn) DefaultEntry(ctx context.Context) (string, error) {
	return c.loaderVariable(ctx, "LoaderEntryDefault")
}

// loaderVariable returns "" for one that is not set.
func (c *Conn) loaderVariable(ctx context.Context, name string) (string, error) {
	value, err := c.readSmall(ctx, efiVariables+"/"+name+systemdVendor)
	switch {
	case Code(err) == codes.NotFound:
		return "", nil
	case err != nil:
		return "", err
	case len(value) < attributeBytes:
		return "", io.ErrUnexpectedEOF
	}
	text, err := efiText.NewDecoder().Bytes(value[attributeBytes:])
	return strings.TrimRight(string(text), "\x00"), err
}

// hasBootEntry looks for Talos's own entry for a partition. Some firmware lists every FAT
// partition by itself, and an entry of an earlier install has another id.
func (c *Conn) hasBootEntry(ctx context.Context, partition string) facts.Answer {
	id, err := uuid.Parse(partition)
	if err != nil {
		return facts.Unknown
	}
	// UEFI stores the first three fields backwards.
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	description, _ := efiText.NewEncoder().Bytes([]byte("Talos Linux UKI"))

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	files, err := c.client.LS(ctx, &machineapi.ListRequest{Root: efiVariables})
	for err == nil {
		var file *machineapi.FileInfo
		var option []byte
		if file, err = files.Recv(); file.GetError() != "" {
			err = errors.New(file.GetError())
		} else if bootEntry.MatchString(file.GetRelativeName()) {
			option, err = c.readSmall(ctx, file.GetName())
		}
		if bytes.Contains(option, description) && bytes.Contains(option, id[:]) {
			return facts.Yes
		}
	}
	if errors.Is(err, io.EOF) {
		return facts.No
	}
	return facts.Unknown
}
