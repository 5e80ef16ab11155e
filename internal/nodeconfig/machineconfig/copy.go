package machineconfig

import (
	"reflect"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
)

// unshared returns a copy of a document that may be written to. Talos's DeepCopy
// skips its newer fields (nodeAnnotations, grubUseUKICmdline and more), so one
// node's patch would change them for every node that shares the document.
func unshared(document config.Document) config.Document {
	unshare(reflect.ValueOf(&document).Elem())
	return document
}

// unshare replaces all that a value refers to with copies.
func unshare(v reflect.Value) {
	copyOf := func(inner reflect.Value) reflect.Value {
		fresh := reflect.New(inner.Type()).Elem()
		fresh.Set(inner)
		unshare(fresh)
		return fresh
	}
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case reflect.Interface:
		v.Set(copyOf(v.Elem()))
	case reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		if v.Type().Elem().Kind() != reflect.Uint8 {
			for i := range v.Len() {
				unshare(v.Index(i))
			}
		}
	case reflect.Map:
		fresh := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			fresh.SetMapIndex(key, copyOf(value))
		}
		v.Set(fresh)
	default:
	}
}
