machine:
  sysctls:
    fs.inotify.max_user_watches: "1048576"
