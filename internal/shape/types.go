package shape

import (
	"slices"
	"strings"

	"github.com/xlog/xlog/internal/ext"
	"github.com/xlog/xlog/internal/mp"
)

var floatBits = map[string]int{"double": 64, "float64": 64, "float32": 32}

var extTypeNames = map[int8]string{
	ext.TypeDecimal: "decimal", ext.TypeUUID: "uuid", ext.TypeDatetime: "datetime", ext.TypeInterval: "interval",
}

// typesOfKind lists the field types that take each kind of value, besides any.
var typesOfKind = map[mp.Kind][]string{
	mp.Bool:    {"boolean", "scalar"},
	mp.Uint:    {"unsigned", "integer", "number", "scalar"},
	mp.Int:     {"integer", "number", "scalar"},
	mp.Float32: {"float32", "number", "scalar"},
	mp.Float64: {"double", "float64", "number", "scalar"},
	mp.Str:     {"string", "scalar"},
	mp.Bin:     {"varbinary", "scalar"},
	mp.Array:   {"array"},
	mp.Map:     {"map"},
}

var intBits = map[string]int{"int8": 8, "int16": 16, "int32": 32, "int64": 64, "uint8": 8, "uint16": 16, "uint32": 32, "uint64": 64}

func isOfType(value []byte, name string) bool {
	s := mp.NewScanner(value)
	switch kind, bits := s.Kind(), intBits[name]; {
	case name == "any":
		return true
	case bits != 0 && name[0] == 'u':
		return kind == mp.Uint && s.Uint()>>bits == 0
	case bits != 0:
		high := s.Int() >> (bits - 1)
		return s.Err() == nil && (high == 0 || high == -1)
	case kind == mp.Ext:
		typ, _ := s.Ext()
		own := extTypeNames[typ]
		return own != "" && (strings.HasPrefix(name, own) || name == "number" && typ == ext.TypeDecimal || name == "scalar" && typ != ext.TypeInterval)
	default:
		return slices.Contains(typesOfKind[kind], name)
	}
}
