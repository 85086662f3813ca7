package schema

import (
	"slices"
	"strings"

	"github.com/xlog/xlog/internal/ext"
	"github.com/xlog/xlog/internal/mp"
	"github.com/xlog/xlog/internal/update"
)

// typed returns each place in a tuple that the format or an index gives a type.
func (s *Space) typed() []Part {
	parts := make([]Part, len(s.Fields))
	for i, f := range s.Fields {
		parts[i] = Part{Field: i, Type: f.Type, IsNullable: f.IsNullable}
	}
	for _, index := range s.Indexes {
		if !index.IsFunctional {
			parts = append(parts, index.Parts...)
		}
	}
	return parts
}

// derive sets what update operations need from the fields and indexes.
func (s *Space) derive() {
	s.format = update.Format{Numbers: make(map[string]int, len(s.Fields))}
	for i, f := range slices.Backward(s.Fields) {
		s.format.Numbers[f.Name] = i
	}
	for _, part := range s.typed() {
		if bits := floatBits[part.Type]; bits != 0 {
			path := append([]update.Step{{Number: part.Field + 1}}, part.steps...)
			s.format.Floats = append(s.format.Floats, update.Float{Path: path, Bits: bits})
		}
	}
}

var floatBits = map[string]int{"double": 64, "float64": 64, "float32": 32}

// admits reports whether tuple has the field count and types that the space asks for.
// It does not look into the arrays of a multikey index.
func (s *Space) admits(tuple []byte) bool {
	if fields := mp.NewScanner(tuple); s.fieldCount != 0 && fields.Array() != s.fieldCount {
		return false
	}
	for _, part := range s.typed() {
		if slices.Contains(part.steps, update.Every) {
			continue
		}
		switch value := part.in(tuple); {
		case part.IsNullable && (value == nil || mp.KindOf(value[0]) == mp.Nil):
		case value == nil || !isOfType(value, part.Type):
			return false
		}
	}
	return true
}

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
