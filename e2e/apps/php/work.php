<?php
usleep(1000 * (int) ($_GET['ms'] ?? 0));
header('x-pod: ' . gethostname());
echo "done\n";

// As Laravel and Symfony do, the script goes on after its response. The pod's termination message counts such jobs.
if (isset($_GET['job'])) {
    file_put_contents('/dev/termination-log', '(', FILE_APPEND);
    fastcgi_finish_request();
    // A signal cuts a sleep short, and not a job.
    $ends = microtime(true) + (int) $_GET['job'] / 1000;
    while (microtime(true) < $ends) {
        usleep(50000);
    }
    file_put_contents('/dev/termination-log', ')', FILE_APPEND);
}
