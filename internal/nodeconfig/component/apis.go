package component

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/talward/talward/internal/base/suggest"
)

const runtimeConfig = "runtime-config"

// apiSets are the keys of runtime-config that stand for many APIs.
var apiSets = []string{"api/all", "api/alpha", "api/beta", "api/ga"}

// checkAPIs judges runtime-config, whose entries are GROUP/VERSION or GROUP/VERSION/RESOURCE, and a value.
func (j *judge) checkAPIs() {
	entries := map[string]string{}
	for _, item := range j.items(runtimeConfig) {
		key, value, _ := strings.Cut(item, "=")
		key = strings.TrimSpace(key)
		if core := strings.TrimPrefix(key, "api/"); core == "v1" || strings.HasPrefix(core, "v1/") {
			key = "/v1"
		}
		entries[key] = strings.TrimSpace(value)
	}
	delete(entries, "api/legacy")
	if len(entries) == 1 && entries["api/all"] == "false" {
		j.refuse(runtimeConfig, "take it out", "%s turns off every API", runtimeConfig)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		value, parts, isSet := entries[key], strings.Split(key, "/"), slices.Contains(apiSets, key)
		_, notBool := strconv.ParseBool(value)
		switch {
		case isSet && value != "true" && value != "false", value != "" && notBool != nil:
			j.refuse(runtimeConfig, "write "+key+"=true or "+key+"=false", "%s cannot have the value %q for %s", runtimeConfig, value, key)
		case isSet:
		case len(parts) < 2 || len(parts) > 3:
			j.refuse(runtimeConfig, "write GROUP/VERSION=true, with commas between the APIs", "%s has %q, which is no API", runtimeConfig, key)
		case len(parts) == 3 && parts[2] != strings.ToLower(parts[2]):
			j.refuse(runtimeConfig, "write the resource's plural in lower case", "%s has %s, which is no resource", runtimeConfig, key)
		default:
			j.checkAPI(parts[0], parts[1])
		}
	}
}

func (j *judge) checkAPI(group, version string) {
	apis := tables()[APIServer][apiSection].names(j.Release)
	var versions []string
	for _, api := range apis {
		if known, has := strings.CutPrefix(api, group+"/"); has {
			versions = append(versions, known)
		}
	}
	switch {
	case len(versions) == 0:
		j.refuse(runtimeConfig, suggest.Respell(group+"/"+version, append(apis, apiSets...)),
			"%s names the API group %s, which %s does not have", runtimeConfig, group, j.Program.release(j.Release))
	case !slices.Contains(versions, version):
		j.refuse(runtimeConfig, "take it out, or write one of its versions: "+strings.Join(versions, ", "),
			"%s names the API %s/%s, which %s does not have", runtimeConfig, group, version, j.Program.release(j.Release))
	}
}
