package finding

// FieldDropped is about the cluster file's own fields.
var FieldDropped = define("field-dropped", ForGood, "A patch takes one of the cluster file's fields out of the config along with something else, or picks another disk than the file does.")
