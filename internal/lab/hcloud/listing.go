package hcloud

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	defaultPageSize = 25
	maxPageSize     = 50
)

// A row is a resource as a listing sees it.
type row struct {
	id      int64
	name    string
	created time.Time
	labels  map[string]string
	// fields are what the listing filters on besides the name, by query parameter.
	fields map[string]string
	body   any
}

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

// list filters, sorts and pages items, and replies with them under key.
func list[T any](r *request, key string, items []*T, toRow func(*T) row) (any, *refusal) {
	query := r.URL.Query()
	selector, err := labels.Parse(query.Get("label_selector"))
	if err != nil {
		return nil, invalid("label_selector", "invalid label selector")
	}
	var rows []row
	for _, item := range items {
		if row := toRow(item); row.matches(query) && selector.Matches(labels.Set(row.labels)) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(x, y row) int { return x.compare(y, query["sort"]) })

	p := pagination{Page: 1, PerPage: defaultPageSize, TotalEntries: len(rows)}
	for name, into := range map[string]*int{"page": &p.Page, "per_page": &p.PerPage} {
		if query.Has(name) {
			n, err := strconv.ParseInt(query.Get(name), 10, 32)
			if err != nil || n < 1 {
				return nil, invalid(name, "must be a positive number")
			}
			*into = int(n)
		}
	}
	p.PerPage = min(p.PerPage, maxPageSize)
	p.LastPage = max(1, (len(rows)+p.PerPage-1)/p.PerPage)
	if p.Page > 1 {
		p.PreviousPage = new(p.Page - 1)
	}
	if p.Page < p.LastPage {
		p.NextPage = new(p.Page + 1)
	}
	page := []any{}
	for _, row := range rows[min(len(rows), (p.Page-1)*p.PerPage):min(len(rows), p.Page*p.PerPage)] {
		page = append(page, row.body)
	}
	return map[string]any{key: page, "meta": map[string]pagination{"pagination": p}}, nil
}

// get replies with the item that the path names, under key.
func get[T any](r *request, key string, items []*T, toRow func(*T) row) (any, *refusal) {
	for _, item := range items {
		if row := toRow(item); row.id == r.id() {
			return map[string]any{key: row.body}, nil
		}
	}
	return nil, notFound(key, r.PathValue("id"))
}

func (r row) matches(query url.Values) bool {
	for name, value := range r.fields {
		if query.Has(name) && !slices.Contains(query[name], value) {
			return false
		}
	}
	return !query.Has("name") || query.Get("name") == r.name
}

func (r row) compare(other row, keys []string) int {
	for _, key := range keys {
		field, direction, _ := strings.Cut(key, ":")
		var order int
		switch field {
		case "id":
			order = cmp.Compare(r.id, other.id)
		case "name":
			order = cmp.Compare(r.name, other.name)
		case "created":
			order = r.created.Compare(other.created)
		default:
			order = cmp.Compare(r.fields[field], other.fields[field])
		}
		if direction == "desc" {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(r.id, other.id)
}

func checkLabels(set map[string]string) *refusal {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		switch {
		case strings.HasPrefix(key, "hetzner.cloud/"):
			return invalid("labels", "the prefix hetzner.cloud/ is reserved")
		case len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(set[key])) > 0:
			return invalid("labels", "label %q is not valid", key)
		}
	}
	return nil
}

// copyLabels never returns nil, since the API gives {} for no labels.
func copyLabels(set map[string]string) map[string]string {
	copied := map[string]string{}
	maps.Copy(copied, set)
	return copied
}

// now has the API's precision.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
