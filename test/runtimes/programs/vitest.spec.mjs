import * as switchgear from 'switchgear';
import * as http from 'switchgear/http';
import * as testing from 'switchgear/testing';
import { afterEach, expect, test, vi } from 'vitest';
import suite from './fake-timers.cjs';

suite({ test, expect, afterEach, timers: vi, switchgear, http, testing });
