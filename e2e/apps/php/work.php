<?php
usleep(1000 * (int) ($_GET['ms'] ?? 0));
header('x-pod: ' . gethostname());
echo "done\n";
