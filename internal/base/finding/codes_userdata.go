package finding

// A Talos config as a cloud server's user data.
var (
	UserDataInvalid      = define("user-data-invalid", Never, "User data is not a Talos config with which a server can join.")
	UserDataControlPlane = define("user-data-control-plane", Never, "User data is a control plane's config, which holds the cluster's keys.")
	UserDataWrongCA      = define("user-data-wrong-ca", Never, "User data does not trust this cluster's CA.")
	UserDataToken        = define("user-data-token", Never, "The bootstrap token in user data is missing, unknown to the cluster or expired.")
	UserDataHostname     = define("user-data-hostname", Never, "User data gives every server the same name or provider id.")
	UserDataTooLarge     = define("user-data-too-large", Never, "User data exceeds Hetzner's limit of 32 KiB, even when compressed.")
)
