package kubelet

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
)

// keySince lists the keys that only a newer Talos can decode.
var keySince = map[string]version.Minor{"memoryReservationPolicy": 13, "tlsCurvePreferences": 13, "defaultPodSysctls": 14}

const ignoredUntilReboot = "Talos would keep the old kubelet running and start none after a reboot"

var (
	configType   = reflect.TypeFor[kubeletconfig.KubeletConfiguration]()
	configFields = fieldsOf(configType)
)

// decode reads the config with the converter that Talos uses, one key at a time
// so that an error has a place.
func (j *judge) decode() {
	for _, key := range slices.Sorted(maps.Keys(j.Config)) {
		field, known := configFields[key]
		switch since, recent := keySince[key]; {
		case recent && j.Talos < since:
			j.report(at{key}, finding.KubeletInvalid.Errorf("the kubelet setting %s needs Talos %s: %s", key, since, ignoredUntilReboot).
				Fixf("take it out until the node is upgraded"))
		case recent && !known:
		case !j.unknownKeys(configType, map[string]any{key: j.Config[key]}, nil):
			if err := convert(key, j.Config[key], &j.KubeletConfiguration); err != nil {
				j.report(at{key}, finding.KubeletInvalid.Errorf("the kubelet setting %s has the wrong form (%v): %s", key, err, ignoredUntilReboot).
					Fixf("write it as %s", describe(field.Type)))
			}
		}
	}
}

func convert(key string, value any, into *kubeletconfig.KubeletConfiguration) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%v", problem)
		}
	}()
	var one kubeletconfig.KubeletConfiguration
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{key: value}, &one); err != nil {
		return err
	}
	if field, ok := configFields[key]; ok {
		reflect.ValueOf(into).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(one).FieldByIndex(field.Index))
	}
	return nil
}

// unknownKeys reports the keys of a value that its type does not have.
func (j *judge) unknownKeys(t reflect.Type, value any, place at) (found bool) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			found = t.Kind() == reflect.Slice && j.unknownKeys(t.Elem(), item, place.item(i)) || found
		}
	case map[string]any:
		if t.Kind() != reflect.Struct {
			return false
		}
		fields := fieldsOf(t)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			below := append(slices.Clone(place), key)
			if field, ok := fields[key]; ok {
				found = j.unknownKeys(field.Type, value[key], below) || found
				continue
			}
			found = true
			j.report(below, finding.KubeletInvalid.Errorf("the kubelet has no setting %s: %s", strings.Join(below, "."), ignoredUntilReboot).
				Fixf("%s", suggest.Respell(key, slices.Sorted(maps.Keys(fields)))))
		}
	}
	return found
}

// fieldsOf returns a struct's fields by their keys.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field
		}
	}
	return fields
}

func describe(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem())
	case t == reflect.TypeFor[metav1.Duration]():
		return "a duration, such as 2m30s"
	}
	switch t.Kind() {
	case reflect.String:
		return "text, in quotes if it looks like a number"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list, each item as " + describe(t.Elem())
	case reflect.Map:
		return "a mapping, each value as " + describe(t.Elem())
	case reflect.Struct:
		return "a mapping of " + strings.Join(slices.Sorted(maps.Keys(fieldsOf(t))), ", ")
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}
