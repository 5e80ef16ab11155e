package hcloud

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// An Image is a snapshot, or with a Name one of Hetzner's system images.
type Image struct {
	ID          int64
	Name        string
	Description string
	Labels      map[string]string
	// Architecture is X86 by default.
	Architecture string
	// DiskGB is the smallest disk that takes the image, 5 by default.
	DiskGB int
	// Status is available by default. An upload that has not finished is creating.
	Status string
	// Created is by default now, and at least a second after every other image.
	Created time.Time
	// Deprecated leaves the image out of listings that do not ask for such.
	Deprecated bool

	// Talos and Schematic say what is on the disk. The API does not show them.
	Talos, Schematic string
}

// AddImage adds an image and returns its id.
func (a *API) AddImage(image Image) int64 {
	a.mu.Lock()
	defer a.unlock()
	image.ID, image.Labels = a.newID(image.ID), copyLabels(image.Labels)
	image.Architecture = cmp.Or(image.Architecture, X86)
	image.DiskGB = cmp.Or(image.DiskGB, 5)
	image.Status = cmp.Or(image.Status, "available")
	if image.Created.IsZero() {
		image.Created = now()
		for _, other := range a.images {
			if !other.Created.Before(image.Created) {
				image.Created = other.Created.Add(time.Second)
			}
		}
	}
	a.images = append(a.images, &image)
	return image.ID
}

// Images returns the images, in the order in which they were added.
func (a *API) Images() []Image {
	a.mu.Lock()
	defer a.unlock()
	var images []Image
	for _, image := range a.images {
		images = append(images, *image)
	}
	return images
}

// Repeats reports whether two images have the same contents and labels.
func (i Image) Repeats(other Image) bool {
	return i.Talos == other.Talos && i.Schematic == other.Schematic && i.Architecture == other.Architecture &&
		maps.Equal(i.Labels, other.Labels)
}

// RemoveImage deletes an image. Servers made from it then show none.
func (a *API) RemoveImage(id int64) {
	a.mu.Lock()
	defer a.unlock()
	a.images = slices.DeleteFunc(a.images, func(i *Image) bool { return i.ID == id })
}

func (i *Image) schema() *schema.Image {
	out := &schema.Image{
		ID: i.ID, Status: i.Status, Type: "snapshot", Description: i.Description, DiskSize: float32(i.DiskGB),
		Created: new(i.Created), OSFlavor: "ubuntu", Architecture: i.Architecture, Labels: i.Labels,
	}
	if i.Name != "" {
		out.Type, out.Name, out.RapidDeploy = "system", new(i.Name), true
	} else {
		out.ImageSize = new(float32(0.2))
	}
	if i.Deprecated {
		out.Deprecation = &schema.DeprecationInfo{Announced: i.Created, UnavailableAfter: i.Created.AddDate(0, 3, 0)}
	}
	return out
}

func imageRow(i *Image) row {
	body := i.schema()
	return row{
		id: i.ID, name: i.Name, created: i.Created, labels: i.Labels, body: body,
		fields: map[string]string{"type": body.Type, "status": i.Status, "architecture": i.Architecture},
	}
}

func (a *API) listImages(r *request) (any, *refusal) {
	all := r.URL.Query().Get("include_deprecated") == "true"
	images := slices.DeleteFunc(slices.Clone(a.images), func(i *Image) bool { return i.Deprecated && !all })
	return list(r, "images", images, imageRow)
}

func (a *API) getImage(r *request) (any, *refusal) { return get(r, "image", a.images, imageRow) }
