package finding

// FieldDropped is about the cluster file's own fields.
var FieldDropped = define("field-dropped", ForGood,
	"A patch removes a setting of the cluster file as a side effect, or selects another disk than the file does.")
