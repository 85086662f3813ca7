package play

import (
	"slices"

	"github.com/tarantool/go-iproto"

	"github.com/xlog/xlog/format"
	"github.com/xlog/xlog/internal/mp"
	"github.com/xlog/xlog/internal/rowinfo"
)

const (
	lastBuiltInUser      = 31
	lastBuiltInCollation = 276
)

// identityKeys are the keys of _schema that say which replica set and version an instance is.
var identityKeys = []string{"cluster", "cluster_name", "replicaset_uuid", "replicaset_name", "bootstrap_leader_uuid", "version"}

// ofInstance reports whether a row of schema.KindSystem would be false or harmful on another instance.
func ofInstance(body *format.DMLBody) bool {
	if body.SpaceID != rowinfo.SpaceSchema {
		return body.SpaceID != rowinfo.SpaceSequenceData
	}
	key := mp.NewScanner(body.Key)
	if body.Key == nil {
		key = mp.NewScanner(body.Tuple)
	}
	key.Array()
	return slices.Contains(identityKeys, string(key.Str()))
}

// builtIns finds the rows of a snapshot that every instance has from birth, and the counts in _truncate, which would empty spaces.
type builtIns struct{ funcs []uint64 }

// has must be given every row, in order.
func (b *builtIns) has(row *format.XRow) bool {
	space, ok := rowinfo.SpaceID(row)
	if !ok || !rowinfo.IsSystemSpace(space) {
		return false
	}
	body, err := format.DecodeDMLBody(iproto.IPROTO_INSERT, row.BodyRaw)
	if err != nil {
		return false
	}
	tuple := mp.NewScanner(body.Tuple)
	tuple.Array()
	is := false
	switch space {
	case rowinfo.SpaceTruncate:
		return true
	case rowinfo.SpaceSchema:
		is = ofInstance(&body) || string(tuple.Str()) == "max_id" && tuple.Uint() < 512
	case rowinfo.SpaceSpace, rowinfo.SpaceIndex:
		is = rowinfo.IsSystemSpace(tuple.Uint())
	case rowinfo.SpaceCollation:
		is = tuple.Uint() <= lastBuiltInCollation
	case rowinfo.SpaceUser:
		is = tuple.Uint() <= lastBuiltInUser
	case rowinfo.SpaceFunc:
		is = b.isFunc(&tuple)
	case rowinfo.SpacePriv:
		is = b.isPriv(&tuple)
	}
	return is && tuple.Err() == nil
}

// isFunc reads [id, owner, name, setuid, language, ...], which ends after setuid in old versions.
func (b *builtIns) isFunc(tuple *mp.Scanner) bool {
	id, _, name, _ := tuple.Uint(), tuple.Raw(), string(tuple.Str()), tuple.Raw()
	is := name == "box.schema.user.info" || name == "LUA" || tuple.Kind() == mp.Str && string(tuple.Str()) == "SQL_BUILTIN"
	if is {
		b.funcs = append(b.funcs, id)
	}
	return is
}

// isPriv reads [grantor, grantee, object type, object id, ...], and looks for a built-in user's right to a built-in object.
func (b *builtIns) isPriv(tuple *mp.Scanner) bool {
	_, grantee, kind := tuple.Raw(), tuple.Uint(), string(tuple.Str())
	if grantee > lastBuiltInUser || tuple.Kind() != mp.Uint {
		return false
	}
	switch object := tuple.Uint(); kind {
	case "space":
		return rowinfo.IsSystemSpace(object)
	case "function":
		return slices.Contains(b.funcs, object)
	case "role":
		return object <= lastBuiltInUser
	}
	return kind == "universe"
}
