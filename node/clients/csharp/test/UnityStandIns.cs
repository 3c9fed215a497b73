// As much of Unity's API as the package uses, with just enough behaviour to run its components.
#nullable disable
#pragma warning disable CA1018, CA1710, CA1051, CA1711, CA1716, CA1815, CA1822, CA2211 // the shapes and names are Unity's
using System;

namespace UnityEngine
{
    public class Object
    {
        public static void DontDestroyOnLoad(Object target) { }
        public static void Destroy(Object target) => throw new NotSupportedException("it is only compiled");
        public static T Instantiate<T>(T original) where T : Object => throw new NotSupportedException("it is only compiled");
    }

    public sealed class GameObject : Object { }

    public class MonoBehaviour : Object
    {
        public Transform transform { get; } = new Transform();
        public GameObject gameObject => transform.gameObject;
    }

    public sealed class Transform : Object
    {
        public Vector3 position { get; set; }
        public Quaternion rotation { get; set; } = new Quaternion(0, 0, 0, 1);
        public Transform root => this;
        public GameObject gameObject { get; } = new GameObject();

        public void SetPositionAndRotation(Vector3 position, Quaternion rotation) => (this.position, this.rotation) = (position, rotation);
    }

    public struct Vector2
    {
        public float x, y;
        public Vector2(float x, float y) => (this.x, this.y) = (x, y);
    }

    public struct Vector3
    {
        public float x, y, z;
        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);
    }

    public struct Vector3Int
    {
        public int x, y, z;
        public Vector3Int(int x, int y, int z) => (this.x, this.y, this.z) = (x, y, z);
    }

    public struct Quaternion
    {
        public float x, y, z, w;
        public Quaternion(float x, float y, float z, float w) => (this.x, this.y, this.z, this.w) = (x, y, z, w);
    }

    public struct Color
    {
        public float r, g, b, a;
        public Color(float r, float g, float b, float a) => (this.r, this.g, this.b, this.a) = (r, g, b, a);
    }

    public enum RuntimePlatform { LinuxPlayer, LinuxEditor, LinuxServer, OSXPlayer, OSXEditor, OSXServer, WindowsPlayer, WindowsEditor, WindowsServer, Android }

    // Tests run side by side, each on its own thread.
    public static class Application
    {
        [ThreadStatic] public static RuntimePlatform platform;
        [ThreadStatic] public static string dataPath;
        [ThreadStatic] public static string persistentDataPath;
        [ThreadStatic] public static bool isEditor;
        [ThreadStatic] public static bool runInBackground;
    }

    public static class Time
    {
        [ThreadStatic] public static double unscaledTimeAsDouble;
    }

    public static class Debug
    {
        public static void LogWarning(object message) => Console.Error.WriteLine(message);
    }

    public sealed class DefaultExecutionOrder : Attribute
    {
        public DefaultExecutionOrder(int order) { }
    }

    public sealed class DisallowMultipleComponent : Attribute { }

    public sealed class TooltipAttribute : Attribute
    {
        public TooltipAttribute(string tooltip) { }
    }

    public sealed class RangeAttribute : Attribute
    {
        public RangeAttribute(float min, float max) { }
    }
}

#if UNITY_EDITOR
namespace UnityEditor
{
    public enum BuildTarget { StandaloneLinux64, StandaloneOSX, StandaloneWindows, StandaloneWindows64, Android }
}

namespace UnityEditor.PackageManager
{
    public sealed class PackageInfo
    {
        [ThreadStatic] public static string Installed;

        public string resolvedPath => Installed;

        public static PackageInfo FindForAssembly(System.Reflection.Assembly assembly) => new PackageInfo();
    }
}

namespace UnityEditor.Build.Reporting
{
    public struct BuildSummary
    {
        public BuildTarget platform;
        public string outputPath;
    }

    public sealed class BuildReport
    {
        public BuildSummary summary;
    }
}

namespace UnityEditor.Build
{
    public interface IOrderedCallback
    {
        int callbackOrder { get; }
    }

    public interface IPreprocessBuildWithReport : IOrderedCallback
    {
        void OnPreprocessBuild(Reporting.BuildReport report);
    }

    public interface IPostprocessBuildWithReport : IOrderedCallback
    {
        void OnPostprocessBuild(Reporting.BuildReport report);
    }

    public sealed class BuildFailedException : Exception
    {
        public BuildFailedException(string message) : base(message) { }
    }
}
#endif
